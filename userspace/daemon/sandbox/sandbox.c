#include "daemon/sandbox/sandbox.h"

#include "daemon/auto_attach/auto_attach.h"
#include "daemon/cgroup/limits.h"
#include "daemon/cgroup/mark.h"
#include "daemon/sandbox/change.h"
#include "lib/base/cgroup.h"
#include "lib/base/clock.h"
#include "lib/compiled_policy/gates.h"
#include "lib/daemon_settings/settings.h"
#include "lib/namespace/join_protocol.h"
#include "lib/redact/redact.h"

#define TIMER_ACCURACY_MICROSECONDS 1000
/* The kernel spaces its notices that a cgroup has emptied 10 ms apart. */
#define SECOND_LOOK_MICROSECONDS 1000

struct sandbox *sandbox_new(struct supervisor *supervisor, struct saved_state *saved)
{
    struct sandbox *sandbox = allocate(1, sizeof *sandbox);
    *sandbox = (struct sandbox){.supervisor = supervisor,
                                .saved = TAKE(*saved, (struct saved_state){0}),
                                .cgroup = -1,
                                .compiled_policy_for_inside = -1,
                                .compiled_policy_for_outside = -1,
                                .emptiness = -1,
                                .view = NO_VIEW};
    TAILQ_INIT(&sandbox->changes);
    TAILQ_INIT(&sandbox->questions.waiting);
    TAILQ_INSERT_TAIL(&supervisor->sandboxes, sandbox, link);
    event_log_set_sandboxes(supervisor->event_log, ++supervisor->sandbox_count);
    return sandbox;
}

bool sandbox_belongs_to(const struct sandbox *sandbox, const struct peer *peer)
{
    return peer->privileged || (sandbox->saved.owner == peer->user.uid && !sandbox_is_attached(sandbox));
}

int sandbox_find(struct supervisor *supervisor, const struct peer *peer, const char *name,
                 struct sandbox **sandbox, struct error *error)
{
    struct sandbox *found = NULL;
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link) {
        bool named = each->stage != STAGE_DRAINING && strcmp(each->saved.name, name) == 0;
        if (!sandbox_belongs_to(each, peer) || (!named && strcmp(each->saved.id, name) != 0))
            continue;
        if (found)
            return fail(error, ENOTUNIQ, "several users have a sandbox named %s; give its id, which ps shows",
                        name);
        found = each;
    }
    if (!found)
        return fail(error, ESRCH, "you have no sandbox named %.80s; 'agentguard ps' lists them", name);
    *sandbox = found;
    return 0;
}

struct sandbox *sandbox_around(struct supervisor *supervisor, const char *cgroup)
{
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        if (each->walls && cgroup_contains(each->saved.placement.cgroup, cgroup))
            return each;
    return NULL;
}

void sandbox_record(struct sandbox *sandbox, struct event *event)
{
    CLEANUP(strings_clear) strings redacted = {0};
    const char *fingerprint = gates_value(&sandbox->saved.compiled.gates, REDACT_SECTION, "concealed");
    if (fingerprint)
        redact_value_in_event(event, fingerprint, &redacted);
    event->sandbox = sandbox->saved.name;
    const struct buffer *line = supervisor_record(sandbox->supervisor, sandbox->saved.owner, event);
    if (sandbox->event_pipe)
        event_pipe_send(sandbox->event_pipe, event, line);
}

void sandbox_announce(struct sandbox *sandbox, const struct peer *peer, struct event event)
{
    /* What the kernel reported earlier comes first. */
    if (sandbox->walls)
        walls_flush(sandbox->walls);
    event.target = event.target ?: sandbox->saved.command;
    event.rule = event.rule ?: "";
    event.exe = "";
    event.pid = peer ? peer->pid : sandbox->saved.pid;
    event.uid = peer ? peer->user.uid : sandbox->saved.user.uid;
    sandbox_record(sandbox, &event);
}

static char *file_of(const struct sandbox *sandbox, const char *suffix)
{
    return instance_file(sandbox->supervisor->spec.instance, sandbox->saved.id, suffix);
}

int sandbox_save(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *path = file_of(sandbox, SAVED_STATE_SUFFIX);
    return saved_state_save(&sandbox->saved, path, error);
}

static void remove_file(const struct sandbox *sandbox, const char *suffix)
{
    AUTO_FREE char *path = file_of(sandbox, suffix);
    unlink(path);
}

static void stop_watching(struct sandbox *sandbox)
{
    changes_cancel(sandbox);
    sandbox->emptiness_source = sd_event_source_disable_unref(sandbox->emptiness_source);
    sandbox->helper_source = sd_event_source_disable_unref(sandbox->helper_source);
    sandbox->mounts_source = sd_event_source_disable_unref(sandbox->mounts_source);
    sandbox->removal_source = sd_event_source_disable_unref(sandbox->removal_source);
    sandbox->timer = sd_event_source_disable_unref(sandbox->timer);
    close_descriptor(&sandbox->emptiness);
}

void sandbox_drop_shared_policies(struct sandbox *sandbox)
{
    close_descriptor(&sandbox->compiled_policy_for_inside);
    close_descriptor(&sandbox->compiled_policy_for_outside);
}

void sandbox_release(struct sandbox *sandbox)
{
    struct supervisor *supervisor = sandbox->supervisor;
    /* So that no change of its own takes the place of one that is cancelled. */
    sandbox->stage = STAGE_DRAINING;
    stop_watching(sandbox);
    TAILQ_REMOVE(&supervisor->sandboxes, sandbox, link);
    event_log_set_sandboxes(supervisor->event_log, --supervisor->sandbox_count);
    questions_clear(&sandbox->questions);
    secret_requests_clear(&sandbox->secret_requests);
    event_pipe_close(sandbox->event_pipe);
    sandbox_drop_shared_policies(sandbox);
    close_descriptor(&sandbox->cgroup);
    view_close(&sandbox->view);
    saved_state_clear(&sandbox->saved);
    free(sandbox->mourners.items);
    free(sandbox->outcome);
    free(sandbox);
}

static void forget(struct sandbox *sandbox)
{
    if (sandbox->supervisor->spec.sole_client && sandbox->supervisor->sandbox_count == 1)
        sd_event_exit(sandbox->supervisor->loop, 0);
    remove_file(sandbox, EVENT_PIPE_SUFFIX);
    remove_file(sandbox, SAVED_STATE_SUFFIX);
    sandbox_release(sandbox);
}

static void announce_limit(struct sandbox *sandbox, const char *rule, const char *detail, uint64_t count)
{
    if (count)
        sandbox_announce(sandbox, NULL,
                         (struct event){.kind = KIND_SANDBOX,
                                        .op = "limit",
                                        .verdict = VERDICT_DENY,
                                        .severity = SEVERITY_WARNING,
                                        .rule = rule,
                                        .detail = detail,
                                        .count = count});
}

static void take_down_walls(struct sandbox *sandbox)
{
    announce_limit(sandbox, "limits.memory", "a process was killed at the limit on memory",
                   limits_memory_kills(sandbox->cgroup));
    announce_limit(sandbox, "limits.processes", "a fork was refused at the limit on processes",
                   limits_refused_forks(sandbox->cgroup));
    if (sandbox->event_pipe)
        walls_traffic(sandbox->walls, event_pipe_add_traffic, sandbox->event_pipe);
    walls_remove(sandbox->walls);
    sandbox->walls = NULL;
    questions_refuse(sandbox);
    sandbox_announce(sandbox, NULL,
                     (struct event){.kind = KIND_SANDBOX, .op = "exit", .detail = sandbox->outcome});
    event_log_flush(sandbox->supervisor->event_log);
}

static void dismantle(struct sandbox *sandbox)
{
    sandbox->stage = STAGE_DRAINING;
    stop_watching(sandbox);
    if (sandbox->walls)
        take_down_walls(sandbox);
    if (sandbox->saved.placement.holder)
        cgroup_remove(sandbox->saved.placement.holder);
    else if (sandbox->cgroup >= 0)
        mark_remove(sandbox->cgroup);
    vector_foreach (mourner, &sandbox->mourners)
        call_answer(*mourner, NULL, -1);
    sandbox->mourners.count = 0;
    if (sandbox->event_pipe)
        event_pipe_finish(sandbox->event_pipe);
    else
        forget(sandbox);
}

static void dismantle_if_empty(struct sandbox *sandbox)
{
    if (sandbox->emptiness < 0 || cgroup_is_empty(sandbox->emptiness))
        dismantle(sandbox);
}

static int on_emptiness(sd_event_source *, int, uint32_t, void *sandbox)
{
    dismantle_if_empty(sandbox);
    return 0;
}

static uint64_t deadline_of(const struct saved_state *saved)
{
    uint64_t seconds = saved->compiled.limits.seconds;
    return seconds ? saved->started + seconds * MICROSECONDS : UINT64_MAX;
}

static void kill_processes(struct sandbox *sandbox);

static int on_timer(sd_event_source *, uint64_t due, void *userdata)
{
    struct sandbox *sandbox = userdata;
    if (sandbox->helper_source) {
        kill_processes(sandbox);
    } else if (sandbox->stage == STAGE_ENDING) {
        dismantle_if_empty(sandbox);
    } else if (due < deadline_of(&sandbox->saved)) {
        change_queue(sandbox, &(struct change_spec){.cause = CAUSE_EXPIRY});
    } else {
        AUTO_FREE char *detail =
            format_text("the time limit of %" PRIu64 " s is over", sandbox->saved.compiled.limits.seconds);
        sandbox_announce(sandbox, NULL,
                         (struct event){.kind = KIND_SANDBOX,
                                        .op = "timeout",
                                        .verdict = VERDICT_DENY,
                                        .severity = SEVERITY_NOTICE,
                                        .rule = "limits.time",
                                        .detail = detail});
        sandbox_end(sandbox, "timed out", NULL);
    }
    return 0;
}

static void set_timer(struct sandbox *sandbox, uint64_t due)
{
    sandbox->timer = sd_event_source_disable_unref(sandbox->timer);
    /* This fails only for want of memory. */
    if (due != UINT64_MAX && sd_event_add_time(sandbox->supervisor->loop, &sandbox->timer, CLOCK_BOOTTIME,
                                               due, TIMER_ACCURACY_MICROSECONDS, on_timer, sandbox) < 0)
        abort();
}

void sandbox_schedule(struct sandbox *sandbox)
{
    uint64_t deadline = deadline_of(&sandbox->saved);
    uint64_t expiry = grants_next_expiry(&sandbox->saved.grants);
    set_timer(sandbox, expiry && expiry < deadline ? expiry : deadline);
}

static void kill_processes(struct sandbox *sandbox)
{
    sandbox->helper_source = sd_event_source_disable_unref(sandbox->helper_source);
    if (sandbox->saved.confined)
        cgroup_kill(sandbox->cgroup);
    /* A cgroup that failed to be attached keeps its processes. */
    if (sandbox->cgroup >= 0 && (sandbox->saved.confined || !sandbox_is_attached(sandbox)))
        sandbox->emptiness = cgroup_watch(sandbox->cgroup);
    /* Walls must never come down round a process, and they stand without us. */
    if (sandbox->emptiness < -1 && sandbox->emptiness != -ENOENT && sandbox->emptiness != -ENODEV)
        abort();
    bool waits = sandbox->emptiness >= 0 && !cgroup_is_empty(sandbox->emptiness);
    if (waits && sd_event_add_io(sandbox->supervisor->loop, &sandbox->emptiness_source, sandbox->emptiness,
                                 EPOLLPRI, on_emptiness, sandbox) < 0)
        abort();
    set_timer(sandbox, waits ? boot_microseconds() + SECOND_LOOK_MICROSECONDS : 0);
}

static int on_helper_done(sd_event_source *, int, uint32_t, void *sandbox)
{
    kill_processes(sandbox);
    return 0;
}

/* `helper_end_sandbox` without the wait. False if there is no helper to ask. */
static bool ask_helper_to_end(struct sandbox *sandbox)
{
    AUTO_CLOSE int join = helper_connect(sandbox->cgroup, SOCK_NONBLOCK);
    if (join < 0 || sd_event_add_io(sandbox->supervisor->loop, &sandbox->helper_source, join, EPOLLRDHUP,
                                    on_helper_done, sandbox) < 0)
        return false;
    sd_event_source_set_io_fd_own(sandbox->helper_source, true);
    join = -1;
    set_timer(sandbox, boot_microseconds() + ENDING_MILLISECONDS * 1000ULL);
    return true;
}

void sandbox_end(struct sandbox *sandbox, const char *outcome, struct call *mourner)
{
    if (mourner && sandbox->stage == STAGE_DRAINING)
        call_answer(mourner, NULL, -1);
    else if (mourner)
        vector_push(&sandbox->mourners, mourner);
    if (sandbox->stage >= STAGE_ENDING)
        return;
    sandbox->stage = STAGE_ENDING;
    sandbox->outcome = copy_text(outcome);
    stop_watching(sandbox);
    if (sandbox_is_attached(sandbox))
        auto_attach_forget(sandbox->supervisor->auto_attach, sandbox->saved.cgroup_id);
    if (!ask_helper_to_end(sandbox))
        kill_processes(sandbox);
    /* A pid namespace lasts until its command is reaped, which a `run` that is stopped would never do. */
    if (sandbox->event_pipe && enforcer_backend(sandbox->supervisor->enforcer) == BACKEND_NAMESPACE &&
        view_process(&sandbox->view))
        kill(sandbox->view.key.pid, SIGCONT);
}

static void on_event_pipe_end(void *context)
{
    struct sandbox *sandbox = context;
    event_pipe_close(TAKE(sandbox->event_pipe, NULL));
    if (sandbox->stage == STAGE_DRAINING)
        forget(sandbox);
    else
        sandbox_end(sandbox, "its `run` was killed", NULL);
}

int sandbox_open_event_pipe(struct sandbox *sandbox, int *reader, struct error *error)
{
    AUTO_FREE char *path = file_of(sandbox, EVENT_PIPE_SUFFIX);
    if (reader && (*reader = event_pipe_make_pipe(path, error)) < 0)
        return *reader;
    return event_pipe_open(sandbox->supervisor->loop, path, on_event_pipe_end, sandbox, &sandbox->event_pipe,
                           error);
}

int sandbox_raise(struct sandbox *sandbox, struct error *error)
{
    const struct walls_spec spec = {
        .cgroup = sandbox->cgroup,
        .user = &sandbox->saved.user,
        .compiled = &sandbox->saved.compiled,
        .mount_namespace = sandbox->view.mount_namespace,
        .net_namespace = sandbox->view.net_namespace,
        .mount_table = sandbox->view.mounts,
        .running = sandbox_is_attached(sandbox),
        .grants_user_namespace = enforcer_backend(sandbox->supervisor->enforcer) == BACKEND_NAMESPACE &&
                                 settings_grant_user_namespaces(),
        .owner = sandbox,
    };
    int result = mark_set(sandbox->cgroup);
    if (result < 0)
        return fail_system(error, result, "cannot mark the cgroup %s", sandbox->saved.placement.cgroup);
    TRY(walls_raise(sandbox->supervisor->enforcer, &spec, &sandbox->walls, error));
    sandbox->stage = STAGE_RUNNING;
    sandbox_schedule(sandbox);
    changes_advance(sandbox->supervisor);
    return 0;
}

int sandbox_confine(struct sandbox *sandbox, struct error *error)
{
    struct saved_state *saved = &sandbox->saved;
    saved->confined = true;
    saved->cgroup_id = cgroup_id(sandbox->cgroup);
    saved->started = boot_microseconds();
    /* An attached cgroup lives on after a failure. */
    struct saved_limits old_limits;
    limits_save(sandbox->cgroup, &old_limits);
    int result = placement_limit(&saved->placement, &saved->compiled.limits, error);
    if (result == 0)
        result = sandbox_save(sandbox, error);
    if (result == 0)
        result = sandbox_raise(sandbox, error);
    saved->confined = result == 0;
    if (result < 0)
        limits_restore(sandbox->cgroup, &old_limits);
    return result;
}
