/* The requests that a supervisor serves. Each is one function, and one row of the table in requests.c. */
#pragma once

#include "daemon/sandbox/sandbox.h"

struct request {
    struct supervisor *supervisor;
    struct call *call;
    struct sandbox *sandbox; /* the one that it names or comes from, if its row says so */
};

/* A `call_handler`. */
void requests_serve(void *supervisor, struct call *call);

/* NULL unless the request has such a string. The caller frees it. */
char *request_text(const struct request *request, const char *key);
/* Reads what `start` and `attach` have in common. Clear the saved state after a failure too. */
int request_saved_state(const struct request *request, struct saved_state *saved, struct error *error);

/* Each either fails, and the call is refused with that error, or sees to it that the call is answered. */
int serve_start(const struct request *request, struct error *error);
int serve_enter(const struct request *request, struct error *error);
int serve_finish(const struct request *request, struct error *error);
int serve_attach(const struct request *request, struct error *error);
int serve_list(const struct request *request, struct error *error);
int serve_policy(const struct request *request, struct error *error);
int serve_subscribe(const struct request *request, struct error *error);
int serve_stop(const struct request *request, struct error *error);
int serve_allow(const struct request *request, struct error *error);
int serve_revoke(const struct request *request, struct error *error);
int serve_reload(const struct request *request, struct error *error);
int serve_questions(const struct request *request, struct error *error);
int serve_answer(const struct request *request, struct error *error);
int serve_with(const struct request *request, struct error *error);
int serve_take(const struct request *request, struct error *error);
