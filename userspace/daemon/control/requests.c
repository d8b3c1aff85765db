#include "daemon/control/requests.h"

#include "lib/base/json_bytes.h"

#define COMMAND_NAME_MAX 255

enum {
    FROM_OUTSIDE = 1 << 0, /* by any user who is in no sandbox */
    FROM_ROOT = 1 << 1,
    FROM_INSIDE = 1 << 2, /* by a sandbox, and then about itself */
    NAMED = 1 << 3,       /* from outside, "name" is one of the caller's sandboxes */
};

static const struct row {
    const char *name;
    unsigned access;
    int (*serve)(const struct request *request, struct error *error);
} TABLE[] = {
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
    {"questions", FROM_OUTSIDE, serve_questions},
    {"answer", FROM_OUTSIDE | NAMED, serve_answer},
    {"with", FROM_INSIDE, serve_with},
    {"take", FROM_OUTSIDE | NAMED, serve_take},
};

char *request_text(const struct request *request, const char *key)
{
    return json_to_bytes(json_object_get(request->call->request, key));
}

static int check_backend(const struct request *request, struct error *error)
{
    json_int_t wanted = json_integer_value(json_object_get(request->call->request, "backend"));
    if (wanted != BACKEND_ANY && wanted != enforcer_backend(request->supervisor->enforcer))
        return fail(error, EMEDIUMTYPE, "the daemon uses the other back end; leave out --backend");
    return 0;
}

int request_saved_state(const struct request *request, struct saved_state *saved, struct error *error)
{
    struct call *call = request->call;
    const json_t *user = json_object_get(call->request, "user");
    saved->name = request_text(request, "name");
    saved->command = request_text(request, "command");
    buffer_add(&saved->request, call->attachment.data, call->attachment.length);
    if (user && !call->peer.privileged)
        return fail(error, EPERM, "only root may run a command as another user");
    if (!user)
        user_copy(&saved->user, &call->peer.user);
    if (!saved->command || (user && !user_from_json(user, &saved->user)))
        return fail(error, EBADMSG, "the request is malformed");
    saved->command[strnlen(saved->command, COMMAND_NAME_MAX)] = '\0';
    return check_backend(request, error);
}

static int check_inside(const struct row *row, struct request *request, struct error *error)
{
    const struct peer *peer = &request->call->peer;
    request->sandbox = sandbox_around(request->supervisor, peer->cgroup);
    if (row->access & FROM_INSIDE)
        return request->sandbox ? 0 : fail(error, ESRCH, "this process is in another supervisor's sandbox");
    if (row->serve == serve_start)
        return fail(error, EPERM, NESTED_RUN);
    return fail(error, EPERM,
                "that cannot be done from inside a sandbox; ask the user to do it in another terminal");
}

static int check_outside(const struct row *row, struct request *request, struct error *error)
{
    const struct peer *peer = &request->call->peer;
    if (row->access & FROM_ROOT && !peer->privileged)
        return fail(error, EPERM, "only root may %s", row->name);
    AUTO_FREE char *name = request_text(request, "name");
    if (!(row->access & (FROM_OUTSIDE | FROM_ROOT)) || (row->access & NAMED && !name))
        return fail(error, ESRCH, "this process is in no sandbox");
    return row->access & NAMED ? sandbox_find(request->supervisor, peer, name, &request->sandbox, error) : 0;
}

static int serve(struct request *request, struct error *error)
{
    const char *name = json_string_value(json_object_get(request->call->request, "do"));
    for (const struct row *row = TABLE; name && row < TABLE + COUNT_OF(TABLE); row++) {
        if (strcmp(row->name, name) != 0)
            continue;
        int result = request->call->peer.inside ? check_inside(row, request, error)
                                                : check_outside(row, request, error);
        return result < 0 ? result : row->serve(request, error);
    }
    return fail(error, EOPNOTSUPP, "the supervisor does not know this request; is it of an older version?");
}

void requests_serve(void *supervisor, struct call *call)
{
    struct error error;
    int result = serve(&(struct request){.supervisor = supervisor, .call = call}, &error);
    if (result < 0)
        call_refuse(call, result, &error);
}
