/* Who may ask for what. */
#include "daemon/requests/requests.h"

enum {
    FROM_OUTSIDE = 1 << 0, /* by any user who is in no sandbox */
    FROM_ROOT = 1 << 1,
    FROM_INSIDE = 1 << 2, /* by a sandbox, and then about itself */
    NAMED = 1 << 3,       /* from outside, "name" is one of the caller's sandboxes */
};

/* A `run` of 0.1.0 may outlast an upgrade, and asks by these names. */
static const struct request_type {
    const char *name;
    unsigned access;
    request_handler *serve;
} TYPES[] = {
    {"start", FROM_OUTSIDE, serve_start},
    {"enter", FROM_OUTSIDE | NAMED, serve_enter},
    {"finish", FROM_OUTSIDE | NAMED, serve_finish},
    {"attach", FROM_ROOT, serve_attach},
    {"list", FROM_OUTSIDE, serve_list},
    {"image", FROM_OUTSIDE | NAMED | FROM_INSIDE, serve_policy},
    {"subscribe", FROM_OUTSIDE, serve_subscribe},
    {"stop", FROM_OUTSIDE | NAMED, serve_stop},
    {"allow", FROM_OUTSIDE | NAMED, serve_allow},
    {"revoke", FROM_OUTSIDE | NAMED, serve_revoke},
    {"reload", FROM_OUTSIDE, serve_reload},
    {"questions", FROM_OUTSIDE, serve_held_calls},
    {"answer", FROM_OUTSIDE | NAMED, serve_answer},
    {"with", FROM_INSIDE, serve_with},
    {"take", FROM_OUTSIDE | NAMED, serve_take},
};

static int serve_inside(const struct request_type *type, struct call *call, struct error *error)
{
    if (type->serve == serve_start)
        return fail(error, EPERM, NESTED_RUN);
    if (!(type->access & FROM_INSIDE))
        return fail(error, EPERM,
                    "that cannot be done from inside a sandbox; ask the user to do it in another terminal");
    struct sandbox *sandbox = sandbox_around(call->peer.cgroup);
    return sandbox ? type->serve(call, sandbox, error)
                   : fail(error, ESRCH, "this process is in another supervisor's sandbox");
}

static int serve_outside(const struct request_type *type, struct call *call, struct error *error)
{
    if (type->access & FROM_ROOT && !call->peer.privileged)
        return fail(error, EPERM, "only root may %s", type->name);
    AUTO_FREE char *name = json_get_bytes(call->request, "name");
    if (!(type->access & (FROM_OUTSIDE | FROM_ROOT)) || (type->access & NAMED && !name))
        return fail(error, ESRCH, "this process is in no sandbox");
    struct sandbox *sandbox = NULL;
    if (type->access & NAMED)
        TRY(sandbox_find(&call->peer, name, &sandbox, error));
    return type->serve(call, sandbox, error);
}

int requests_serve(struct call *call, struct error *error)
{
    for (const struct request_type *type = TYPES; type < TYPES + COUNT_OF(TYPES); type++)
        if (strcmp(type->name, json_get_text(call->request, "do")) == 0)
            return (call->peer.inside ? serve_inside : serve_outside)(type, call, error);
    return fail(error, EOPNOTSUPP, "the supervisor does not know this request; is it of an older version?");
}

void requests_observe_sandboxes(void)
{
    sandbox_observe(stop_requests_observe);
    sandbox_observe(policy_copies_observe);
    sandbox_observe(secret_requests_observe);
}
