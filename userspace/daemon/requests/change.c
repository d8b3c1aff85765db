/* The requests that change a running sandbox. */
#include "daemon/sandbox/change.h"
#include "daemon/auto_attach/auto_attach.h"
#include "daemon/requests/requests.h"

struct reload {
    struct call *call;
    json_t *results;
    size_t pending;
};

void stop_requests_observe(struct sandbox *sandbox)
{
    if (sandbox->stage != STAGE_DRAINING)
        return;
    AUTO_VECTOR calls waiting = TAKE(sandbox->stop_requests, (calls){0});
    vector_foreach (call, &waiting)
        call_answer(*call, NULL, -1);
}

int serve_stop(struct call *call, struct sandbox *sandbox, struct error *)
{
    if (sandbox->stage == STAGE_RUNNING)
        sandbox_announce(
            sandbox, &call->peer,
            (struct event){.kind = KIND_SANDBOX, .op = "stop", .detail = "ended by 'agentguard stop'"});
    vector_push(&sandbox->stop_requests, call);
    sandbox_end(sandbox, "stopped");
    stop_requests_observe(sandbox);
    return 0;
}

void answer_change(void *call, struct sandbox *sandbox, int result, const struct error *error)
{
    const struct saved_state *saved = &sandbox->saved;
    if (result < 0)
        call_refuse(call, result, error);
    else
        call_answer(call,
                    json_pack("{ss ss so}", "name", saved->name, "id", saved->id, "notices",
                              json_from_strings(&saved->compiled.notices)),
                    -1);
}

static int change_grants(struct call *call, struct sandbox *sandbox, enum cause cause, struct error *error)
{
    struct change_spec spec = {.cause = cause, .peer = &call->peer, .done = answer_change, .context = call};
    if (!grants_from_json(json_object_get(call->request, "grants"), boot_microseconds(), &spec.grants)) {
        grants_clear(&spec.grants);
        return fail(error, EBADMSG, "the grants are malformed, or more than %d", GRANTS_MAX);
    }
    change_queue(sandbox, &spec);
    return 0;
}

int serve_allow(struct call *call, struct sandbox *sandbox, struct error *error)
{
    return change_grants(call, sandbox, CAUSE_ALLOW, error);
}

int serve_revoke(struct call *call, struct sandbox *sandbox, struct error *error)
{
    return change_grants(call, sandbox, CAUSE_REVOKE, error);
}

static void count_down(struct reload *reload)
{
    if (--reload->pending)
        return;
    call_answer(reload->call, json_pack("{so}", "sandboxes", reload->results), -1);
    free(reload);
}

static void on_reloaded(void *context, struct sandbox *sandbox, int result, const struct error *error)
{
    struct reload *reload = context;
    if (result != -ECANCELED || sandbox->stage != STAGE_ENDING)
        json_array_append_new(reload->results,
                              json_pack("{ss so so}", "name", sandbox->saved.name, "failure",
                                        json_from_bytes(result < 0 ? error->text : NULL), "notices",
                                        json_from_strings(&sandbox->saved.compiled.notices)));
    count_down(reload);
}

int serve_reload(struct call *call, struct sandbox *named, struct error *error)
{
    const struct peer *peer = &call->peer;
    AUTO_FREE char *name = json_get_bytes(call->request, "name");
    if (name)
        TRY(sandbox_find(peer, name, &named, error));
    else if (peer->privileged && !supervisor.sole_client)
        TRY(auto_attach_configure(error));
    struct reload *reload = allocate(1, sizeof *reload);
    *reload = (struct reload){call, json_array(), 1};
    const struct change_spec spec = {
        .cause = CAUSE_RELOAD, .peer = peer, .done = on_reloaded, .context = reload};
    FOREACH_SANDBOX (each) {
        if (each->stage != STAGE_RUNNING || !sandbox_belongs_to(each, peer) || (named && each != named))
            continue;
        reload->pending++;
        change_queue(each, &spec);
    }
    count_down(reload);
    return 0;
}
