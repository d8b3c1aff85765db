/* The requests that change a running sandbox. */

#include "daemon/auto_attach/auto_attach.h"
#include "daemon/control/requests.h"
#include "daemon/sandbox/attach.h"
#include "lib/base/clock.h"
#include "lib/base/json_bytes.h"

struct reload {
    struct call *call;
    json_t *results;
    size_t pending;
};

int serve_stop(const struct request *request, struct error *)
{
    if (request->sandbox->stage == STAGE_RUNNING)
        sandbox_announce(
            request->sandbox, &request->call->peer,
            (struct event){.kind = KIND_SANDBOX, .op = "stop", .detail = "ended by 'agentguard stop'"});
    sandbox_end(request->sandbox, "stopped", request->call);
    return 0;
}

static void on_changed(void *call, struct sandbox *sandbox, int result, const struct error *error)
{
    if (result < 0)
        call_refuse(call, result, error);
    else
        call_answer(call,
                    json_pack("{ss ss so}", "name", sandbox->saved.name, "id", sandbox->saved.id, "notices",
                              json_from_strings(&sandbox->saved.compiled.notices)),
                    -1);
}

static int change_grants(const struct request *request, enum cause cause, struct error *error)
{
    struct call *call = request->call;
    struct change_spec spec = {.cause = cause, .peer = &call->peer, .done = on_changed, .context = call};
    if (!grants_from_json(json_object_get(call->request, "grants"), boot_microseconds(), &spec.grants)) {
        grants_clear(&spec.grants);
        return fail(error, EBADMSG, "the grants are malformed, or more than %d", GRANTS_MAX);
    }
    change_queue(request->sandbox, &spec);
    return 0;
}

int serve_allow(const struct request *request, struct error *error)
{
    return change_grants(request, CAUSE_ALLOW, error);
}

int serve_revoke(const struct request *request, struct error *error)
{
    return change_grants(request, CAUSE_REVOKE, error);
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

int serve_reload(const struct request *request, struct error *error)
{
    const struct peer *peer = &request->call->peer;
    AUTO_FREE char *name = request_text(request, "name");
    struct sandbox *named = NULL;
    int result = name ? sandbox_find(request->supervisor, peer, name, &named, error) : 0;
    if (!name && peer->privileged && request->supervisor->auto_attach)
        result = auto_attach_configure(request->supervisor, error);
    if (result < 0)
        return result;
    struct reload *reload = allocate(1, sizeof *reload);
    *reload = (struct reload){request->call, json_array(), 1};
    struct sandbox *each;
    TAILQ_FOREACH (each, &request->supervisor->sandboxes, link) {
        if (each->stage != STAGE_RUNNING || !sandbox_belongs_to(each, peer) || (named && each != named))
            continue;
        reload->pending++;
        change_queue(each, &(struct change_spec){
                               .cause = CAUSE_RELOAD, .peer = peer, .done = on_reloaded, .context = reload});
    }
    count_down(reload);
    return 0;
}

int serve_attach(const struct request *request, struct error *error)
{
    if (request->supervisor->spec.sole_client)
        return fail(error, EPERM, "only the daemon can attach a cgroup");
    CLEANUP(saved_state_clear)
    struct saved_state saved = {.placement.cgroup = request_text(request, "cgroup")};
    pid_t viewer = (pid_t)json_integer_value(json_object_get(request->call->request, "viewer"));
    int result = request_saved_state(request, &saved, error);
    if (result == 0 && (!saved.placement.cgroup || viewer <= 0))
        result = fail(error, EBADMSG, "the request is malformed");
    return result < 0 ? result
                      : attach_start(request->supervisor, &saved, viewer, on_changed, request->call, error);
}
