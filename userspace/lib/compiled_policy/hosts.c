#include "lib/compiled_policy/hosts.h"

#define LABEL_MAX 63

bool host_name_from_text(const char *text, struct host_name *name)
{
    size_t length = strlen(text);
    if (length && text[length - 1] == '.')
        length--;
    if (length > HOST_NAME_LENGTH_MAX)
        return false;

    *name = (struct host_name){.length = length};
    size_t label = 0;
    for (size_t at = 0; at < length; at++) {
        char byte = (char)lower_case(text[at]);
        if (byte == '.' ? !label : !is_label_byte(byte) || label == LABEL_MAX)
            return false;
        label = byte == '.' ? 0 : label + 1;
        name->text[at] = byte;
    }
    return label > 0;
}

bool host_name_is_localhost(const struct host_name *name)
{
    const char *last_dot = strrchr(name->text, '.');
    return !strcmp(last_dot ? last_dot + 1 : name->text, "localhost");
}

bool host_address_from_text(const char *text, union host_address *address)
{
    uint32_t ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    address_from_ipv4(address, ipv4);
    return true;
}

void host_address_to_text(const union host_address *address, char text[INET6_ADDRSTRLEN])
{
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, &address->words[3], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address->bytes, text, INET6_ADDRSTRLEN);
}

bool host_address_from_socket(const struct sockaddr *socket, union host_address *address)
{
    if (socket->sa_family == AF_INET)
        address_from_ipv4(address, ((const struct sockaddr_in *)socket)->sin_addr.s_addr);
    else if (socket->sa_family == AF_INET6)
        memcpy(address, &((const struct sockaddr_in6 *)socket)->sin6_addr, sizeof *address);
    return socket->sa_family == AF_INET || socket->sa_family == AF_INET6;
}

bool host_address_is_special(const union host_address *address)
{
    if (address_is_ipv4(address)) {
        const uint8_t *octets = &address->bytes[12];
        return octets[0] == 0 || octets[0] == 127 || octets[0] >= 224 ||
               (octets[0] == 169 && octets[1] == 254);
    }
    struct in6_addr ipv6;
    memcpy(&ipv6, address, sizeof ipv6);
    return IN6_IS_ADDR_UNSPECIFIED(&ipv6) || IN6_IS_ADDR_LOOPBACK(&ipv6) || IN6_IS_ADDR_LINKLOCAL(&ipv6) ||
           IN6_IS_ADDR_MULTICAST(&ipv6);
}

void host_target_to_text(const char *host, uint16_t port, enum host_channel channel, char text[HOST_TEXT_MAX])
{
    bool brackets = strchr(host, ':');
    const char *suffix = channel == CHANNEL_UDP ? "/udp" : channel == CHANNEL_IN ? "/in" : "";
    snprintf(text, HOST_TEXT_MAX, "%s%.*s%s:%u%s", brackets ? "[" : "", HOST_NAME_BYTES, host,
             brackets ? "]" : "", port, suffix);
}

const struct host_rule *hosts_find(struct blob table, const struct host_query *query,
                                   const struct host_name *name)
{
    const struct host_rule *rules = table.data;
    for (size_t i = 0; i < table.size / sizeof *rules; i++)
        if (host_rule_matches(&rules[i], query, name))
            return &rules[i];
    return NULL;
}

struct host_match hosts_match_lookup(struct blob table, const struct host_name *name)
{
    return match_of_rule(hosts_find(table, &(struct host_query){.subject = ABOUT_LOOKUP}, name), OP_RESOLVE);
}
