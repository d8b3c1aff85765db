/* One query, from the client's bytes to the reply. */
#include <ifaddrs.h>
#include <resolv.h>

#include "resolver/resolver.h"

/* 32 digits, with dots between them. */
#define IPV6_REVERSE_LENGTH 63

struct lookup {
    struct dns_query query;
    struct resolver_request request;
    struct __res_state settings; /* resolv.conf, as it is now */
    struct dns_message *reply;
};

/* The length of what comes before ".domain", or zero. */
static size_t stem_before(const struct host_name *name, const char *domain)
{
    struct host_name suffix;
    if (!host_name_from_text(domain, &suffix) || name->length <= suffix.length + 1)
        return 0;
    size_t stem = name->length - suffix.length - 1;
    return name->text[stem] == '.' && name_ends_with(name, &suffix) ? stem : 0;
}

/* Any other name under .arpa could carry a message. */
static bool names_address(const struct host_name *name)
{
    size_t ipv4 = stem_before(name, "in-addr.arpa"), ipv6 = stem_before(name, "ip6.arpa");
    return (ipv4 && ipv4 < INET_ADDRSTRLEN && strspn(name->text, "0123456789.") > ipv4) ||
           (ipv6 == IPV6_REVERSE_LENGTH && strspn(name->text, "0123456789abcdef.") > ipv6);
}

/* Servers and shells look up the machine's own name, and the names of addresses, and do without them. */
static bool is_routine(const struct host_name *name, size_t stem)
{
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    return names_address(name) || !strcasecmp(name->text, own) ||
           (stem == strlen(own) && !strncasecmp(name->text, own, stem));
}

static bool may_resolve(struct lookup *lookup)
{
    struct resolver_request *request = &lookup->request;
    const struct host_name *name = &lookup->query.name;
    memcpy(request->name, name->text, sizeof request->name);
    /* One search domain may end with another. */
    for (char **domain = lookup->settings.dnsrch; *domain; domain++) {
        size_t stem = stem_before(name, *domain);
        if (stem && (!request->stem_length || stem < request->stem_length))
            request->stem_length = stem;
    }
    request->is_routine = is_routine(name, request->stem_length);
    request->kind = LOOKUP_WANTED;
    return supervisor_ask(request) && lookup->query.is_host;
}

/* glibc tries each name server in turn, and repeats a truncated exchange over TCP. */
static bool exchange(struct lookup *lookup, bool edns)
{
    AUTO_FREE struct dns_message *query = reallocate(NULL, 1, sizeof *query);
    if (!dns_write_query(&lookup->query, arc4random(), edns, query))
        return false;
    int length =
        res_nsend(&lookup->settings, query->bytes, query->length, lookup->reply->bytes, DNS_MESSAGE_MAX);
    lookup->reply->length = length;
    return length >= NS_HFIXEDSZ && length <= DNS_MESSAGE_MAX;
}

static bool ask_upstream(struct lookup *lookup)
{
    return exchange(lookup, true) &&
           (dns_reply_code(lookup->reply) != ns_r_formerr || exchange(lookup, false));
}

static bool is_own(const struct ifaddrs *interfaces, const union host_address *address)
{
    union host_address own;
    for (; interfaces; interfaces = interfaces->ifa_next)
        if (interfaces->ifa_addr && host_address_from_socket(interfaces->ifa_addr, &own) &&
            address_equal(&own, address))
            return true;
    return false;
}

/* The kernel knows the addresses when this returns, so the client cannot be too early. */
static bool open_addresses(struct resolver_request *request, const struct dns_addresses *addresses)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return false;
    for (size_t i = 0; i < addresses->count; i++)
        request->addresses[i] =
            (struct answered_address){addresses->items[i], is_own(interfaces, &addresses->items[i])};
    freeifaddrs(interfaces);
    request->kind = LOOKUP_ANSWERED;
    request->address_count = addresses->count;
    request->seconds = addresses->seconds;
    return supervisor_ask(request);
}

/* Gives the code of a reply that is still to be written, or -1. */
static int resolve(struct lookup *lookup)
{
    if (!may_resolve(lookup))
        return ns_r_nxdomain;
    /* These would offer QUIC and keys for an encrypted ClientHello. The types from 128 on are no data. */
    uint16_t type = lookup->query.type;
    if (type == DNS_TYPE_HTTPS || type == DNS_TYPE_SVCB || (type >= 128 && type <= ns_t_any))
        return ns_r_noerror;

    struct dns_addresses addresses;
    if (!ask_upstream(lookup) || !dns_adopt_reply(&lookup->query, lookup->reply, &addresses)) {
        lookup->request.kind = LOOKUP_UNANSWERED;
        supervisor_ask(&lookup->request);
        return ns_r_servfail;
    }
    return !addresses.count || open_addresses(&lookup->request, &addresses) ? -1 : ns_r_servfail;
}

/* RFC 6761. The address opens nothing by itself. */
static void answer_localhost(const struct dns_query *query, struct dns_message *reply)
{
    union host_address loopback;
    address_make_loopback(&loopback, query->type == ns_t_a);
    dns_write_reply(query, ns_r_noerror, query->type == ns_t_a || query->type == ns_t_aaaa ? &loopback : NULL,
                    reply);
}

bool lookup_answer(enum resolver_socket socket, uint16_t client_port, struct dns_message *message)
{
    struct lookup lookup = {.request = {.client_socket = socket, .client_port = client_port},
                            .reply = message};
    int code = dns_read_query(message->bytes, message->length, &lookup.query);
    if (code < 0)
        return false;
    if (code == ns_r_noerror && lookup.query.is_host && host_name_is_localhost(&lookup.query.name)) {
        answer_localhost(&lookup.query, message);
        return true;
    }
    if (code == ns_r_noerror && res_ninit(&lookup.settings) < 0)
        code = ns_r_servfail;
    if (code == ns_r_noerror) {
        code = resolve(&lookup);
        res_nclose(&lookup.settings);
    }
    if (code >= 0)
        dns_write_reply(&lookup.query, code, NULL, message);
    if (socket < RESOLVER_TCP4)
        dns_fit_datagram(&lookup.query, message);
    return true;
}
