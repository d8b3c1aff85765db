/* Asking a supervisor: the daemon, or the private one of a `run` that found no daemon. */
#pragma once

#include <jansson.h>

#include "lib/compiled_policy/compiled_policy.h"
#include "lib/protocol/control.h"

struct reply {
    json_t *json;
    int descriptors[REPLY_DESCRIPTORS];
    int connection;
};

#define NO_REPLY                                                                                             \
    {                                                                                                        \
        .descriptors = {-1, -1}, .connection = -1                                                            \
    }
#define AUTO_REPLY CLEANUP(reply_clear)
void reply_clear(struct reply *reply);

/* The process at the other end of a connection, or behind a socket. Zero if that is not known. */
pid_t client_supervisor(int connection);
pid_t client_find_supervisor(const char *socket_path);

/* Appends the socket of every supervisor, the daemon's first. Some may be stale. */
void client_sockets(strings *paths);

/* Takes over `request`. `attachment` may be NULL. -ECONNREFUSED means that nobody listens there,
 * and -ETIME that the supervisor does not answer. */
int client_ask(const char *socket_path, json_t *request, const char *attachment, struct reply *reply,
               struct error *error);
/* Asks whichever supervisor has the sandbox that the request names. -ESRCH if none has. */
int client_ask_owner(json_t *request, struct reply *reply, struct error *error);

/* Asks them all, and appends each answer's array `key`. Fails if one refuses, or if none answers. */
int client_gather(json_t *request, const char *key, json_t *items, struct error *error);

/*
 * Returns a blocking descriptor on which each later event that the caller may see arrives as a line of
 * JSON. It reaches its end when the supervisor does.
 */
int client_subscribe(const char *socket_path, struct error *error);

/* The policy in force in a sandbox. NULL names the one that this process is in: -ESRCH if it is in none. */
int client_policy(const char *name, struct compiled_policy *compiled, struct error *error);
