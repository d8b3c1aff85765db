/* The supervisor's end of the control protocol: connections, framing and limits. It never waits for a client.
 */
#pragma once

#include <jansson.h>

#include "daemon/control/peer.h"

struct server;

/* One request. It lasts until it is answered or refused, which may be after its handler has returned. */
struct call {
    struct peer peer;
    json_t *request;
    struct buffer attachment;
    int connection;
};

typedef void (*call_handler)(void *context, struct call *call);

/* Replaces a socket that is there. Anybody may connect. */
int server_listen(const char *path, struct error *error);
/* Borrows the listener. */
int server_open(sd_event *loop, int listener, call_handler handler, void *context, struct server **server,
                struct error *error);
void server_close(struct server *server);
/* For a supervisor that could not start: gives the reason to the client that is waiting. */
void server_turn_away(int listener, int result, const struct error *error);

/* Takes over both. NULL is the empty answer, and the descriptor may be -1. */
void call_answer(struct call *call, json_t *answer, int descriptor);
void call_refuse(struct call *call, int result, const struct error *error);
/* The empty answer, or the refusal if the result is negative. */
void call_conclude(struct call *call, int result, const struct error *error);
/* Gives the empty answer, and leaves the connection to the caller until the client hangs up. */
void call_keep(struct call *call, call_handler on_hangup, void *context);
