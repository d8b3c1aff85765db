/* One host rule, and how a query is matched against it. The first match decides. */
#pragma once

#include "hash.h"

/* The kernel verifies a global function once, however often it is called. */
#ifdef __bpf__
#define NET_STEP __attribute__((noinline, weak))
typedef __u64 name_word;
#else
#define NET_STEP static inline
typedef __u64 name_word __attribute__((aligned(1), may_alias));
#endif

#define PORT_DNS 53
#define PORT_HTTP 80
#define PORT_HTTPS 443

#define HOST_RULES_MAX 4096
#define HOST_NAME_LENGTH_MAX 253
#define HOST_NAME_BYTES 264

/* In lower case, without a trailing dot. At least eight zeroes follow, so that names compare by the word. */
struct host_name {
    char text[HOST_NAME_BYTES];
    __u64 length;
};

/* IPv4 addresses are IPv4-mapped. */
union host_address {
    __u8 bytes[16];
    __u32 words[4];
    __u64 halves[2];
};

enum host_form {
    HOST_NAME,
    HOST_SUFFIX, /* the name is ".example.com", or empty for every name */
    HOST_BLOCK,  /* the name is only what reports call it */
};

enum host_channel {
    CHANNEL_TCP = 1,
    CHANNEL_UDP = 2,
    CHANNEL_IN = 4, /* a remote peer connects to this port of the sandbox */
    CHANNEL_ALL = 7,
    CHANNEL_PROXY = 8, /* grants nothing: marks a peer as the user's proxy */
};

enum host_action {
    HOST_DENY,
    HOST_ASK,
    HOST_API,
    HOST_ALLOW,
    HOST_UNLISTED,
};

struct host_rule {
    union host_address address;
    union host_address mask;
    __u32 index; /* into the policy's rules */
    __u16 first_port;
    __u16 last_port;
    __u8 ends_only; /* the ports between the first and the last are not meant */
    __u8 form;
    __u8 channels;
    __u8 action;
    __u8 firm;
    __u8 by_name; /* from /etc/hosts: the verdict on one name at this address, which others may share */
    struct host_name name;
};

enum host_subject {
    ABOUT_ADDRESS,
    ABOUT_NAME,
    ABOUT_LOOKUP, /* of a name, which is answered if any port is open to it */
    ABOUT_PORT,   /* whether any rule for a name has this port */
};

struct host_query {
    union host_address address;
    __u16 port;
    __u8 channel;
    __u8 subject;
};

SHARED_FUNCTION int address_is_ipv4(const union host_address *address)
{
    return !address->halves[0] && address->words[2] == __builtin_bswap32(0xffff);
}

SHARED_FUNCTION void address_from_ipv4(union host_address *address, __u32 network_order)
{
    address->halves[0] = 0;
    address->words[2] = __builtin_bswap32(0xffff);
    address->words[3] = network_order;
}

SHARED_FUNCTION int address_equal(const union host_address *a, const union host_address *b)
{
    return !((a->halves[0] ^ b->halves[0]) | (a->halves[1] ^ b->halves[1]));
}

SHARED_FUNCTION int address_is_loopback(const union host_address *address)
{
    if (address_is_ipv4(address))
        return address->bytes[12] == 127;
    return !address->halves[0] && address->halves[1] == __builtin_bswap64(1);
}

SHARED_FUNCTION void address_make_loopback(union host_address *address, int ipv4)
{
    address->halves[0] = 0;
    address->halves[1] = __builtin_bswap64(ipv4 ? 0xffff7f000001 : 1);
}

SHARED_FUNCTION int action_allows(__u8 action)
{
    return action == HOST_API || action == HOST_ALLOW;
}

SHARED_FUNCTION int is_web_port(__u16 port)
{
    return port == PORT_HTTPS || port == PORT_HTTP;
}

SHARED_FUNCTION int is_digit(__u8 byte)
{
    return byte >= '0' && byte <= '9';
}

SHARED_FUNCTION __u8 lower_case(__u8 byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

/* Of a byte that is already in lower case. */
SHARED_FUNCTION int is_label_byte(__u8 byte)
{
    return (byte >= 'a' && byte <= 'z') || is_digit(byte) || byte == '-' || byte == '_';
}

NET_STEP int name_ends_with(const struct host_name *name, const struct host_name *suffix)
{
    if (!name || !suffix || suffix->length > name->length)
        return 0;
    __u64 start = name->length - suffix->length;
    for (__u64 at = 0; at < 256 && at < suffix->length; at += sizeof(name_word))
        if (*(const name_word *)&name->text[(start + at) & 255] != *(const name_word *)&suffix->text[at])
            return 0;
    return 1;
}

SHARED_FUNCTION int name_equal(const struct host_name *a, const struct host_name *b)
{
    return a->length == b->length && name_ends_with(a, b);
}

SHARED_FUNCTION int rule_covers_port(const struct host_rule *rule, const struct host_query *query)
{
    if (query->subject == ABOUT_LOOKUP && rule->action == HOST_DENY)
        return rule->channels == CHANNEL_ALL && !rule->first_port;
    if (query->subject == ABOUT_LOOKUP)
        return (rule->channels & CHANNEL_ALL) != 0;
    if (!(rule->channels & query->channel))
        return 0;
    if (rule->ends_only)
        return query->port == rule->first_port || query->port == rule->last_port;
    return rule->first_port <= query->port && query->port <= rule->last_port;
}

/* An IPv6 block, however wide, holds no IPv4 address. */
SHARED_FUNCTION int rule_covers_address(const struct host_rule *rule, const union host_address *address)
{
    return !(((address->halves[0] ^ rule->address.halves[0]) & rule->mask.halves[0]) |
             ((address->halves[1] ^ rule->address.halves[1]) & rule->mask.halves[1])) &&
           address_is_ipv4(address) == address_is_ipv4(&rule->address);
}

/* Whether the rule is about this name, on any port. */
SHARED_FUNCTION int host_rule_names(const struct host_rule *rule, const struct host_name *name)
{
    if (!name || rule->form == HOST_BLOCK)
        return 0;
    if (rule->form == HOST_NAME ? name->length != rule->name.length : name->length <= rule->name.length)
        return 0;
    return name_ends_with(name, &rule->name);
}

/* `name` may be NULL when the query is about an address. */
SHARED_FUNCTION int host_rule_matches(const struct host_rule *rule, const struct host_query *query,
                                      const struct host_name *name)
{
    if (!rule_covers_port(rule, query))
        return 0;
    if (query->subject == ABOUT_ADDRESS)
        return rule->form == HOST_BLOCK && rule_covers_address(rule, &query->address);
    return query->subject == ABOUT_PORT ? rule->form != HOST_BLOCK : host_rule_names(rule, name);
}
