/* Host names and addresses in the form that the kernel compares, and questions to the compiled host rules. */
#pragma once

#include <arpa/inet.h>

#include "decide_net.h"
#include "lib/base/base.h"

#define HOST_TEXT_MAX (HOST_NAME_BYTES + 24)

/* The port is at the same place in both families. */
union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* Folds case and drops a trailing dot. False if the text cannot be a host's name. */
bool host_name_from_text(const char *text, struct host_name *name);
bool host_name_is_localhost(const struct host_name *name);

bool host_address_from_text(const char *text, union host_address *address);
void host_address_to_text(const union host_address *address, char text[INET6_ADDRSTRLEN]);
/* False for a socket address of another family. */
bool host_address_from_socket(const struct sockaddr *socket, union host_address *address);
/* Loopback, link-local, unspecified or multicast: no name that DNS answers for opens these. */
bool host_address_is_special(const union host_address *address);

/* Writes the rule that would allow exactly this. `host` is a name or an address. */
void host_target_to_text(const char *host, uint16_t port, enum host_channel channel,
                         char text[HOST_TEXT_MAX]);

/* The rule that decides, or NULL. */
const struct host_rule *hosts_find(struct blob table, const struct host_query *query,
                                   const struct host_name *name);
struct host_match hosts_match_lookup(struct blob table, const struct host_name *name);

/* The rest reads what a user wrote, so root's programs do not call it. */

/*
 * Reads "HOST[:PORTS][/udp|/in]". HOST is a name, "*.name", "*", an address or a block, with an IPv6 one in
 * brackets if ports follow. PORTS is a number, "first-last" or "*". `rule` may be NULL, to validate alone.
 * The error gives the likely fix, and no file or line.
 */
int host_rule_parse(const char *text, struct host_rule *rule, struct error *error);

/* Reads one host with at most one port, or a URL. With neither port nor scheme, the port is `usual_port`. */
int host_target_parse(const char *text, uint16_t usual_port, struct host_rule *target, struct error *error);

/* Whether the rules open `target`, which is on port 443 unless it says otherwise. False if it is malformed.
 */
bool hosts_allow(struct blob table, const char *target);

struct host_verdict {
    struct decision decision;
    bool cannot_ask;            /* it is refused by a rule that asks, since no look-up comes first */
    char target[HOST_TEXT_MAX]; /* "host:port", which as a rule would allow exactly this */
};

/* What a client meets that looks the target up and connects. */
int hosts_explain(struct blob table, bool audit, const char *target, struct host_verdict *verdict,
                  struct error *error);
