/*
 * The requests that make a sandbox. `run` asks for `start`, its child for `enter`, and `finish` comes when
 * the command has ended.
 */
#include "daemon/cgroup/entry.h"
#include "daemon/cgroup/placement.h"
#include "daemon/requests/requests.h"
#include "daemon/sandbox/start.h"
#include "lib/base/process.h"
#include "lib/compiled_policy/gates.h"
#include "lib/compiled_policy/undo_settings.h"

#define COMMAND_NAME_MAX 255

struct late_answer {
    struct call *call;
    json_t *json;
    int descriptor;
};

static void send_answer(void *context)
{
    AUTO_FREE struct late_answer *answer = context;
    call_answer(answer->call, answer->json, answer->descriptor);
}

/* For an answer upon which the command may start. */
static void answer_when_ready(struct sandbox *sandbox, struct late_answer answer)
{
    struct late_answer *kept = memcpy(allocate(1, sizeof answer), &answer, sizeof answer);
    if (sandbox->walls)
        walls_when_ready(sandbox->walls, send_answer, kept);
    else
        send_answer(kept);
}

/* What `start` and `attach` have in common. Clear the state after a failure too. */
static int read_request(const struct call *call, struct saved_state *saved, struct error *error)
{
    const json_t *user = json_object_get(call->request, "user");
    saved->name = json_get_bytes(call->request, "name");
    saved->command = json_get_bytes(call->request, "command");
    buffer_add(&saved->request, call->attachment.data, call->attachment.length);
    if (user && !call->peer.privileged)
        return fail(error, EPERM, "only root may run a command as another user");
    if (!user)
        user_copy(&saved->user, &call->peer.user);
    if (!saved->command || (user && !user_from_json(user, &saved->user)))
        return fail(error, EBADMSG, "the request is malformed");
    saved->command[strnlen(saved->command, COMMAND_NAME_MAX)] = '\0';
    json_int_t backend = json_get_number(call->request, "backend");
    if (backend != BACKEND_ANY && backend != enforcer_backend())
        return fail(error, EMEDIUMTYPE, "the daemon uses the other back end; leave out --backend");
    return 0;
}

int serve_attach(struct call *call, struct sandbox *, struct error *error)
{
    if (supervisor.sole_client)
        return fail(error, EPERM, "only the daemon can attach a cgroup");
    CLEANUP(saved_state_clear)
    struct saved_state saved = {.placement.cgroup = json_get_bytes(call->request, "cgroup")};
    pid_t viewer = (pid_t)json_get_number(call->request, "viewer");
    TRY(read_request(call, &saved, error));
    if (!saved.placement.cgroup || viewer <= 0)
        return fail(error, EBADMSG, "the request is malformed");
    return attach_start(&saved, viewer, answer_change, call, error);
}

static int confine(struct sandbox *sandbox, struct error *error)
{
    const struct saved_state *saved = &sandbox->saved;
    TRY(sandbox_confine(sandbox, error));
    /* So that `run` can end its sandbox while the daemon is away. */
    if (fchownat(sandbox->cgroup, "cgroup.kill", saved->user.uid, -1, 0) < 0)
        return fail_system(error, errno, "cannot hand over cgroup.kill, which needs Linux 5.14");
    AUTO_FREE char *detail =
        format_text("in %s%s, with the %s back end", saved->compiled.workspace,
                    saved->compiled.audit ? ", in audit mode" : "", backend_name(enforcer_backend()));
    ANNOUNCE(sandbox, "start", .detail = detail);
    return 0;
}

static int prepare(struct sandbox *sandbox, struct call *call, struct error *error)
{
    struct saved_state *saved = &sandbox->saved;
    const struct compiled_policy *compiled = &saved->compiled;
    AUTO_CLOSE int events = -1;
    TRY(placement_choose(call->peer.cgroup, saved->id, saved->name, &compiled->limits, &saved->placement,
                         error));
    /* First, so that whatever is made next is known to a later daemon. */
    TRY(sandbox_save(sandbox, error));
    TRY(sandbox_open_event_pipe(sandbox, &events, error));
    TRY(sandbox->cgroup = placement_create(&saved->placement, error));
    sandbox_set_stage(sandbox, STAGE_WAITING);
    if (call->peer.privileged)
        TRY(confine(sandbox, error));
    json_t *answer = json_pack(
        "{ss ss so sb si so so so so}", "id", saved->id, "name", saved->name, "cgroup",
        json_from_bytes(saved->placement.cgroup), "confined", saved->confined, "backend", enforcer_backend(),
        "workspace", json_from_bytes(compiled->workspace), "keep", json_from_strings(&compiled->env_keep),
        "set", json_from_strings(&compiled->env_set), "notices", json_from_strings(&compiled->notices));
    json_object_set_new(answer, "undo", json_from_bytes(undo_folder(&compiled->gates)));
    json_object_set_new(answer, "held", json_from_bytes(held_folder(&compiled->gates)));
    json_object_set_new(answer, "key",
                        json_from_bytes(gates_value(&compiled->gates, TERMINAL_SECTION, "key")));
    json_object_set_new(answer, "version", json_integer(SANDBOX_VERSION));
    answer_when_ready(sandbox, (struct late_answer){call, answer, TAKE(events, -1)});
    return 0;
}

static void on_compiled(void *call, struct sandbox *sandbox, int result, const struct error *said)
{
    struct error error = *said;
    result = result ?: prepare(sandbox, call, &error);
    if (sandbox_end_on_failure(sandbox, result, &error) < 0)
        call_refuse(call, result, &error);
}

/* The sandbox of a `with` joins the one that asked for it. */
static bool joins_first(const struct peer *peer)
{
    const struct sandbox *first = TAILQ_FIRST(&supervisor.sandboxes);
    return first && first->stage == STAGE_RUNNING && first->saved.owner == peer->user.uid;
}

int serve_start(struct call *call, struct sandbox *sandbox, struct error *error)
{
    const struct peer *peer = &call->peer;
    if (supervisor.sole_client && supervisor.sole_client != peer->pid && !joins_first(peer))
        return fail(error, EPERM, "this supervisor serves one `run` alone");
    CLEANUP(saved_state_clear) struct saved_state saved = {0};
    TRY(read_request(call, &saved, error));
    saved.owner = saved.user.uid;
    TRY(admit(&saved, peer->pid, &sandbox, error));
    if (!peer->privileged)
        entry_warm_up();
    /* Only once its namespaces are open: a process can enter a user namespace at any time, and never leave.
     */
    TRY(sandbox_end_on_failure(
        sandbox, namespaces_check_plain(peer->pid, error) ?: peer_check_alive(peer, error), error));
    change_queue(sandbox, &(struct change_spec){.cause = CAUSE_START, .done = on_compiled, .context = call});
    return 0;
}

int serve_enter(struct call *call, struct sandbox *sandbox, struct error *error)
{
    struct saved_state *saved = &sandbox->saved;
    const struct peer *peer = &call->peer;
    /* From elsewhere, the move would be a way out of that cgroup's limits. */
    if (!saved->placement.caller || strcmp(peer->cgroup, saved->placement.caller) != 0 || saved->pid ||
        sandbox->stage != (peer->privileged ? STAGE_RUNNING : STAGE_WAITING))
        return fail(error, EPERM, "the sandbox is not waiting for this process");
    if (!peer->privileged)
        TRY(entry_check_harmless(peer->pid, saved->user.uid, error));
    saved->pid = peer->pid;
    /* A user whose hard limit is zero cannot do this. The command checks the outcome. */
    process_forbid_core_dumps(peer->pid);
    int result = entry_move(sandbox->cgroup, peer->pid, peer->pidfd, error);
    if (result == 0 && !saved->confined && (result = confine(sandbox, error)) < 0)
        entry_undo(sandbox->cgroup, saved->placement.caller, peer->pid, peer->pidfd);
    TRY(sandbox_end_on_failure(sandbox, result, error));
    answer_when_ready(sandbox, (struct late_answer){call, NULL, -1});
    return 0;
}

int serve_finish(struct call *call, struct sandbox *sandbox, struct error *)
{
    json_int_t status = json_get_number(call->request, "status");
    AUTO_FREE char *outcome = WIFSIGNALED(status) ? format_text("killed by signal %d", (int)WTERMSIG(status))
                                                  : format_text("status %d", (int)WEXITSTATUS(status));
    sandbox_end(sandbox, status < 0 || status > UINT16_MAX ? "its `run` was killed" : outcome);
    call_answer(call, NULL, -1);
    return 0;
}
