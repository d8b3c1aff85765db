/* One query, from the client's bytes to the reply. It blocks, so each runs in a thread of its own. */
#pragma once

#include "resolver/message.h"

struct dns_client {
    enum resolver_socket socket;
    uint16_t port;
};

/* Replaces the query in `message` with its reply. False if it deserves none. */
bool lookup_answer(struct dns_client client, struct dns_message *message);
