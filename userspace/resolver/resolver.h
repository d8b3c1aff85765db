/* The process that answers one sandbox's DNS queries. It runs as nobody, outside the sandbox. */
#pragma once

#include "resolver/message.h"

/* Ends the process when the supervisor closes the channel. Returns only a failure. */
int resolver_serve(struct error *error);

/* Sends the request, and waits for its reply. At most LOOKUPS_MAX threads may be in here. */
bool supervisor_ask(struct resolver_request *request);
int supervisor_listen(struct error *error);

/* Replaces the query in `message` with its reply. False if it deserves none. It blocks. */
bool lookup_answer(enum resolver_socket socket, uint16_t client_port, struct dns_message *message);
