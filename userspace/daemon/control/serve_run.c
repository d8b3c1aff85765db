/* What `run` asks: `start` from the wrapper, `enter` from its child, and `finish` when the command has ended.
 */

#include "daemon/cgroup/entry.h"
#include "daemon/control/requests.h"
#include "daemon/sandbox/admit.h"
#include "daemon/sandbox/change.h"
#include "lib/base/cgroup.h"
#include "lib/base/json_bytes.h"
#include "lib/base/process.h"

struct answer {
    struct call *call;
    json_t *json;
    int descriptor;
};

static void send_answer(void *context)
{
    AUTO_FREE struct answer *answer = context;
    call_answer(answer->call, answer->json, answer->descriptor);
}

/* For an answer upon which the command may start. */
static void answer_when_ready(struct sandbox *sandbox, struct answer answer)
{
    struct answer *kept = memcpy(allocate(1, sizeof answer), &answer, sizeof answer);
    if (sandbox->walls)
        walls_when_ready(sandbox->walls, send_answer, kept);
    else
        send_answer(kept);
}

static int confine(struct sandbox *sandbox, struct error *error)
{
    const struct saved_state *saved = &sandbox->saved;
    TRY(sandbox_confine(sandbox, error));
    /* So that `run` can end its sandbox while the daemon is away. */
    if (fchownat(sandbox->cgroup, "cgroup.kill", saved->user.uid, -1, 0) < 0)
        return fail_system(error, errno, "cannot hand over cgroup.kill, which needs Linux 5.14");
    AUTO_FREE char *detail = format_text("in %s%s, with the %s back end", saved->compiled.workspace,
                                         saved->compiled.audit ? ", in audit mode" : "",
                                         backend_name(enforcer_backend(sandbox->supervisor->enforcer)));
    sandbox_announce(sandbox, NULL, (struct event){.kind = KIND_SANDBOX, .op = "start", .detail = detail});
    return 0;
}

static int prepare(struct sandbox *sandbox, const struct peer *peer, int *events, struct error *error)
{
    struct saved_state *saved = &sandbox->saved;
    int result = placement_choose(peer->cgroup, saved->id, saved->name, &saved->compiled.limits,
                                  &saved->placement, error);
    /* First, so that whatever is made next is known to a later daemon. */
    if (result == 0)
        result = sandbox_save(sandbox, error);
    if (result == 0)
        result = sandbox_open_event_pipe(sandbox, events, error);
    if (result < 0)
        return result;
    sandbox->cgroup = placement_create(&saved->placement, error);
    if (sandbox->cgroup < 0)
        return sandbox->cgroup;
    sandbox->stage = STAGE_WAITING;
    return peer->privileged ? confine(sandbox, error) : 0;
}

static json_t *describe(const struct sandbox *sandbox)
{
    const struct saved_state *saved = &sandbox->saved;
    const struct compiled_policy *compiled = &saved->compiled;
    return json_pack("{ss ss so sb si so so so so}", "id", saved->id, "name", saved->name, "cgroup",
                     json_from_bytes(saved->placement.cgroup), "confined", saved->confined, "backend",
                     enforcer_backend(sandbox->supervisor->enforcer), "workspace",
                     json_from_bytes(compiled->workspace), "keep", json_from_strings(&compiled->env_keep),
                     "set", json_from_strings(&compiled->env_set), "notices",
                     json_from_strings(&compiled->notices));
}

static void on_compiled(void *context, struct sandbox *sandbox, int result, const struct error *said)
{
    struct call *call = context;
    struct error error = *said;
    AUTO_CLOSE int events = -1;
    if (result == 0)
        result = prepare(sandbox, &call->peer, &events, &error);
    if (result == 0) {
        answer_when_ready(sandbox, (struct answer){call, describe(sandbox), TAKE(events, -1)});
        return;
    }
    sandbox_end(sandbox, error.text, NULL);
    call_refuse(call, result, &error);
}

/* The sandbox of a `with` joins the one that asked for it. */
static bool joins_first(const struct supervisor *supervisor, const struct peer *peer)
{
    const struct sandbox *first = TAILQ_FIRST(&supervisor->sandboxes);
    return first && first->stage == STAGE_RUNNING && first->saved.owner == peer->user.uid;
}

int serve_start(const struct request *request, struct error *error)
{
    struct supervisor *supervisor = request->supervisor;
    const struct peer *peer = &request->call->peer;
    if (supervisor->spec.sole_client && supervisor->spec.sole_client != peer->pid &&
        !joins_first(supervisor, peer))
        return fail(error, EPERM, "this supervisor serves one `run` alone");
    CLEANUP(saved_state_clear) struct saved_state saved = {0};
    int result = request_saved_state(request, &saved, error);
    saved.owner = saved.user.uid;
    if (result < 0)
        return result;
    struct sandbox *sandbox;
    TRY(admit(supervisor, &saved, peer->pid, &sandbox, error));
    if (!peer->privileged)
        entry_warm_up();
    /* Only once its namespaces are open: a process can enter a user namespace at any time, and never leave.
     */
    result = view_check_plain(peer->pid, error) ?: peer_check_alive(peer, error);
    if (result < 0)
        sandbox_end(sandbox, error->text, NULL);
    else
        change_queue(sandbox, &(struct change_spec){
                                  .cause = CAUSE_START, .done = on_compiled, .context = request->call});
    return result;
}

static int check_entrant(const struct sandbox *sandbox, const struct peer *peer, struct error *error)
{
    const struct saved_state *saved = &sandbox->saved;
    /* From elsewhere, the move would be a way out of that cgroup's limits. */
    if (!saved->placement.caller || strcmp(peer->cgroup, saved->placement.caller) != 0 || saved->pid ||
        sandbox->stage != (peer->privileged ? STAGE_RUNNING : STAGE_WAITING))
        return fail(error, EPERM, "the sandbox is not waiting for this process");
    return peer->privileged ? 0 : entry_check_harmless(peer->pid, saved->user.uid, error);
}

int serve_enter(const struct request *request, struct error *error)
{
    struct sandbox *sandbox = request->sandbox;
    const struct peer *peer = &request->call->peer;
    TRY(check_entrant(sandbox, peer, error));
    sandbox->saved.pid = peer->pid;
    /* A user whose hard limit is zero cannot do this. The command checks the outcome. */
    process_forbid_core_dumps(peer->pid);
    int result = entry_move(sandbox->cgroup, peer->pid, peer->pidfd, error);
    if (result == 0 && !sandbox->saved.confined) {
        result = confine(sandbox, error);
        if (result < 0)
            entry_undo(sandbox->cgroup, sandbox->saved.placement.caller, peer->pid, peer->pidfd);
    }
    if (result < 0)
        sandbox_end(sandbox, error->text, NULL);
    else
        answer_when_ready(sandbox, (struct answer){request->call, NULL, -1});
    return result;
}

static char *describe_status(json_int_t status)
{
    if (status < 0 || status > UINT16_MAX)
        return copy_text("its `run` was killed");
    if (WIFSIGNALED(status))
        return format_text("killed by signal %d", (int)WTERMSIG(status));
    return format_text("status %d", (int)WEXITSTATUS(status));
}

int serve_finish(const struct request *request, struct error *)
{
    AUTO_FREE char *outcome =
        describe_status(json_integer_value(json_object_get(request->call->request, "status")));
    sandbox_end(request->sandbox, outcome, NULL);
    call_answer(request->call, NULL, -1);
    return 0;
}
