/* The resolver's end of its socket to the supervisor. The process ends when the socket closes. */
#pragma once

#include "lib/protocol/resolver.h"

/* Takes the first message. A descriptor that was not sent is -1. */
int channel_open(int socket, int descriptors[RESOLVER_DESCRIPTORS], struct error *error);
/* Starts the thread that hands out replies. */
int channel_listen(struct error *error);
/* Sends the request, and waits for its reply. At most LOOKUPS_MAX threads may be in here. */
bool channel_ask(struct resolver_request *request);
