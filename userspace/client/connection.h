/* Asking a supervisor: the daemon, or the standalone one of a `run` that found no daemon. */
#pragma once

#include "client/options.h"
#include "lib/base/json_bytes.h"
#include "lib/compiled_policy/compiled_policy.h"

struct reply {
    json_t *json;
    int descriptor; /* that came with it, or -1 */
    int connection;
};

#define NO_REPLY ((struct reply){.descriptor = -1, .connection = -1})
#define AUTO_REPLY CLEANUP(reply_clear)
void reply_clear(struct reply *reply);

/* The process at the other end of a connection, or behind a socket. Zero if that is not known. */
pid_t client_supervisor(int connection);
pid_t client_find_supervisor(const char *socket_path);
/* The socket of every supervisor, the daemon's first. Some may be stale. */
strings client_sockets(void);

/* A request about a sandbox, which may be NULL. Each function that sends a request takes it over. */
json_t *client_request(const char *verb, const char *sandbox);
/* The same with more members, which are given as to json_pack. */
json_t *client_request_with(const char *verb, const char *sandbox, const char *format, ...);

/* -ECONNREFUSED means that nobody listens there, and -ETIME that the supervisor does not answer. */
int client_ask(const char *socket_path, json_t *request, struct reply *reply, struct error *error);
/* Asks for a new sandbox, with the back end and the policy that the options describe. */
int client_ask_for_sandbox(const char *socket_path, json_t *request, const struct options *options,
                           struct reply *reply, struct error *error);
/* Asks whichever supervisor has the sandbox that the request names. -ESRCH if none has. */
int client_ask_owner(json_t *request, struct reply *reply, struct error *error);
/* Asks them all, and appends each answer's array `key`. Fails if one refuses, or if none answers. */
int client_gather(json_t *request, const char *key, json_t *items, struct error *error);

/* A blocking descriptor, with a line for each later event that the caller may see, until the supervisor ends.
 */
int client_subscribe(const char *socket_path, struct error *error);
/* The policy in force in a sandbox. NULL names the one that this process is in: -ESRCH if it is in none. */
int client_policy(const char *name, struct compiled_policy *compiled, struct error *error);
