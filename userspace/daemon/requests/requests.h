/* The requests that a supervisor serves. Each is one function, and one row of the table in table.c. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/* The handler for `server_open`. */
int requests_serve(struct call *call, struct error *error);
void requests_observe_sandboxes(void);

/*
 * Either fails, and the call is refused with that error, or sees to it that the call is answered. The sandbox
 * is the one that the request names or comes from, if its row says so.
 */
typedef int request_handler(struct call *call, struct sandbox *sandbox, struct error *error);

request_handler serve_start, serve_enter, serve_finish, serve_attach; /* run.c */
request_handler serve_stop, serve_allow, serve_revoke, serve_reload;  /* change.c */
request_handler serve_list, serve_policy, serve_subscribe;            /* query.c */
request_handler serve_held_calls, serve_answer;                       /* approval.c */
request_handler serve_with, serve_take;                               /* secret.c */

void stop_requests_observe(struct sandbox *sandbox);
void policy_copies_observe(struct sandbox *sandbox);
void secret_requests_observe(struct sandbox *sandbox);

/* A `change_done` that answers a call. */
void answer_change(void *call, struct sandbox *sandbox, int result, const struct error *error);
