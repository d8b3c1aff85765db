/* The process that answers one sandbox's DNS queries. It runs as nobody, outside the sandbox. */
#pragma once

#include <arpa/nameser.h>

#include "lib/protocol/resolver.h"

#define DNS_MESSAGE_MAX 65535
/* The size that passes unfragmented on any path. */
#define DNS_DATAGRAM_MAX 1232
#define DNS_TYPE_SVCB 64
#define DNS_TYPE_HTTPS 65

struct dns_message {
    size_t length;
    uint8_t bytes[DNS_MESSAGE_MAX];
};

struct dns_query {
    uint16_t id;
    uint16_t type;
    bool wants_recursion;
    bool has_edns;
    size_t reply_room; /* over UDP */
    bool is_host;      /* if not, `name` is only for the log, with its odd bytes escaped */
    struct host_name name;
    size_t question_length;
    uint8_t question[NS_MAXCDNAME + NS_QFIXEDSZ]; /* as it was written, for the reply */
};

struct dns_addresses {
    uint32_t seconds; /* the lowest TTL on the way to any of them */
    size_t count;
    union host_address items[ANSWER_ADDRESSES_MAX];
};

/* Gives ns_r_noerror, the code of the reply that it deserves, or -1 if it deserves none. */
int dns_read_query(const uint8_t *bytes, size_t length, struct dns_query *query);
/* False if the name is too long for DNS. */
bool dns_write_query(const struct dns_query *query, uint16_t id, bool edns, struct dns_message *message);

/*
 * Turns the upstream's reply into the client's, and lists the addresses at the end of the name's chain of
 * aliases. False if it is no well-formed reply to the query.
 */
bool dns_adopt_reply(const struct dns_query *query, struct dns_message *reply,
                     struct dns_addresses *addresses);
/* A reply of our own. `address` may be NULL. */
void dns_write_reply(const struct dns_query *query, int code, const union host_address *address,
                     struct dns_message *reply);
/* Empties a reply that is too long for UDP, so that the client asks again over TCP. */
void dns_fit_datagram(const struct dns_query *query, struct dns_message *reply);
int dns_reply_code(const struct dns_message *reply);

/* Ends the process when the supervisor closes the channel. Returns only a failure. */
int resolver_serve(struct error *error);

/* Sends the request, and waits for its reply. At most LOOKUPS_MAX threads may be in here. */
bool supervisor_ask(struct resolver_request *request);
int supervisor_listen(struct error *error);

/* Replaces the query in `message` with its reply. False if it deserves none. It blocks. */
bool lookup_answer(enum resolver_socket socket, uint16_t client_port, struct dns_message *message);
