/* The supervisor's end of the control protocol: connections, framing and limits. It never waits for a client.
 */
#pragma once

#include "daemon/control/peer.h"
#include "daemon/loop.h"
#include "lib/base/json_bytes.h"

/* One request. It lasts until it is answered or refused, which may be after its handler has returned. */
struct call {
    struct peer peer;
    json_t *request;
    struct buffer attachment;
    int connection;
};

typedef VECTOR(struct call *) calls;

/* Replaces a socket that is there. Anybody may connect. */
int server_listen(const char *path, struct error *error);
/* The handler either fails, and the call is refused with that error, or sees to it that the call is answered.
 */
void server_open(int listener, int (*handler)(struct call *call, struct error *error));
/* For a supervisor that could not start: gives the reason to the client that is waiting. */
void server_turn_away(int listener, int result, const struct error *error);

/* Takes over both. NULL is the empty answer, and the descriptor may be -1. */
void call_answer(struct call *call, json_t *answer, int descriptor);
void call_refuse(struct call *call, int result, const struct error *error);
/* Gives the empty answer, and leaves the connection to the caller until the client hangs up. */
void call_keep(struct call *call, watch_handler on_hangup, void *context);
