#include "daemon/sandbox/change.h"

#include "daemon/cgroup/limits.h"
#include "daemon/sandbox/compile.h"
#include "lib/base/clock.h"

/* Counted by user, because a user can stop their own jobs. */
#define JOBS_PER_USER 4

typedef VECTOR(uid_t) uids;

struct change {
    TAILQ_ENTRY(change) link;
    struct sandbox *sandbox;
    struct change_spec spec; /* once it has started, its grants are those that it adds or removes */
    grants after;
    struct compilation compilation;
    struct job *job;
};

static const char *const CAUSE_NAMES[] = {
    [CAUSE_ALLOW] = "allow",   [CAUSE_REVOKE] = "revoke",  [CAUSE_RELOAD] = "reload",
    [CAUSE_EXPIRY] = "expire", [CAUSE_MOUNTS] = "remount",
};

static void announce(const struct change *change, int result, const struct error *error)
{
    const struct change_spec *spec = &change->spec;
    /* Mounts come and go all day on some machines. */
    enum severity usual = spec->cause == CAUSE_MOUNTS ? SEVERITY_INFO : SEVERITY_NOTICE;
    AUTO_FREE char *flags = grants_text(&spec->grants);
    uint64_t expiry = spec->cause == CAUSE_ALLOW ? grants_next_expiry(&spec->grants) : 0;
    uint64_t now = boot_microseconds();
    AUTO_FREE char *term =
        expiry > now ? format_text("for %llu s", (expiry - now + MICROSECONDS - 1) / MICROSECONDS) : NULL;
    sandbox_announce(change->sandbox, spec->peer,
                     (struct event){.kind = KIND_POLICY,
                                    .op = CAUSE_NAMES[spec->cause],
                                    .verdict = result < 0 ? VERDICT_DENY : VERDICT_ALLOW,
                                    .severity = result < 0 ? SEVERITY_WARNING : usual,
                                    .target = *flags ? flags : change->sandbox->saved.compiled.workspace,
                                    .detail = result < 0 ? error->text : term});
}

static void retire(struct change *change, int result, const struct error *error)
{
    TAILQ_REMOVE(&change->sandbox->changes, change, link);
    if (change->spec.done)
        change->spec.done(change->spec.context, change->sandbox, result, error);
    grants_clear(&change->spec.grants);
    grants_clear(&change->after);
    free(change);
}

static void conclude(struct change *change, int result, const struct error *error)
{
    struct sandbox *sandbox = change->sandbox;
    enum cause cause = change->spec.cause;
    if (cause != CAUSE_START)
        announce(change, result, error);
    retire(change, result, error);
    /* Else spoiling its own policy would be a way for a sandbox to keep a grant. */
    if (result < 0 && cause == CAUSE_EXPIRY)
        sandbox_end(sandbox, "a grant expired, and could not be taken back", NULL);
}

static void exchange(struct saved_state *saved, struct compile_output *made, grants *list)
{
    compiled_exchange(made, saved);
    *list = TAKE(saved->grants, *list);
}

/* Leaves the policy and the grants that are not in force with the caller. */
static int apply(struct change *change, struct compile_output *made, struct error *error)
{
    struct sandbox *sandbox = change->sandbox;
    struct saved_state *saved = &sandbox->saved;
    struct saved_limits old_limits;
    limits_save(sandbox->cgroup, &old_limits);
    /* Events that wait name their rules by the old compiled policy. */
    walls_flush(sandbox->walls);
    exchange(saved, made, &change->after);
    int result = limits_apply(saved->placement.cgroup, sandbox_is_attached(sandbox), &made->compiled.limits,
                              &saved->compiled.limits, error);
    if (result == 0)
        result = sandbox_save(sandbox, error);
    if (result == 0)
        result = walls_update(sandbox->walls, &saved->compiled, error);
    if (result == 0) {
        sandbox_drop_shared_policies(sandbox);
        sandbox_schedule(sandbox);
        return 0;
    }
    exchange(saved, made, &change->after);
    limits_restore(sandbox->cgroup, &old_limits);
    sandbox_save(sandbox, &(struct error){0});
    return result;
}

static void on_compiled(void *context, int result, struct compile_output *made, const struct error *said)
{
    struct change *change = context;
    struct supervisor *supervisor = change->sandbox->supervisor;
    struct error error = *said;
    if (result == 0 && change->spec.cause == CAUSE_START)
        exchange(&change->sandbox->saved, made, &change->after);
    else if (result == 0)
        result = apply(change, made, &error);
    conclude(change, result, &error);
    changes_advance(supervisor);
}

static bool takes_back(const struct change_spec *spec, const struct grant *grant)
{
    if (spec->cause == CAUSE_EXPIRY)
        return grant->expires && grant->expires <= boot_microseconds();
    return spec->cause == CAUSE_REVOKE && (!spec->grants.count || grants_have(&spec->grants, &grant->rule));
}

static int plan_grants(struct change *change, struct error *error)
{
    struct change_spec *spec = &change->spec;
    const grants *before = &change->sandbox->saved.grants;
    CLEANUP(grants_clear) grants removed = {0};
    vector_foreach (grant, before)
        grants_add(takes_back(spec, grant) ? &removed : &change->after, grant);
    vector_foreach (grant, &spec->grants) {
        if (spec->cause == CAUSE_ALLOW)
            grants_add(&change->after, grant);
        else if (!grants_have(before, &grant->rule))
            return fail(error, ENOENT, "--%s %.200s was not granted with 'agentguard allow'",
                        flag_name(grant->rule.kind), grant->rule.text);
    }
    if (change->after.count > GRANTS_MAX)
        return fail(error, E2BIG, "a sandbox may have at most %d grants; put them in its policy", GRANTS_MAX);
    if (spec->cause != CAUSE_ALLOW) {
        grants_clear(&spec->grants);
        spec->grants = TAKE(removed, (grants){0});
    }
    return 0;
}

static bool changes_nothing(const struct change *change)
{
    const struct sandbox *sandbox = change->sandbox;
    /* One that was adopted with no snapshot is compiled once, to get one. */
    if (change->spec.cause == CAUSE_MOUNTS)
        return sandbox->saved.snapshot.length &&
               view_has_mounts(&sandbox->view, sandbox->saved.compiled.mounts);
    return (change->spec.cause == CAUSE_REVOKE || change->spec.cause == CAUSE_EXPIRY) &&
           !change->spec.grants.count;
}

static void start(struct change *change)
{
    struct sandbox *sandbox = change->sandbox;
    struct error error;
    change->compilation = (struct compilation){
        &sandbox->saved, &change->after, change->spec.cause == CAUSE_RELOAD, sandbox->view.mount_namespace,
        on_compiled,     change};
    int result = plan_grants(change, &error);
    if (result < 0 || changes_nothing(change)) {
        retire(change, result, &error);
        return;
    }
    if (sandbox->view.mounts < 0)
        result = fail(&error, ESTALE, "no process is left in the mount namespace that the sandbox began in");
    else
        result = compile_start(sandbox->supervisor->loop, &change->compilation, &change->job, &error);
    if (result < 0)
        conclude(change, result, &error);
}

static bool has_job(const struct sandbox *sandbox)
{
    return !TAILQ_EMPTY(&sandbox->changes) && TAILQ_FIRST(&sandbox->changes)->job;
}

static size_t count_jobs(const uids *working, uid_t uid)
{
    size_t count = 0;
    vector_foreach (each, working)
        count += *each == uid;
    return count;
}

static struct change *next_due(const struct sandbox *sandbox)
{
    struct change *first = TAILQ_FIRST(&sandbox->changes);
    if (!first || first->job)
        return NULL;
    return sandbox->stage == (first->spec.cause == CAUSE_START ? STAGE_COMPILING : STAGE_RUNNING) ? first
                                                                                                  : NULL;
}

void changes_advance(struct supervisor *supervisor)
{
    uids working = {0};
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        if (has_job(each))
            vector_push(&working, each->saved.user.uid);
    /* The newest first, so that a start does not wait for a reload of all the others. */
    TAILQ_FOREACH_REVERSE (each, &supervisor->sandboxes, sandboxes, link) {
        uid_t uid = each->saved.user.uid;
        for (struct change *change; (change = next_due(each)) && count_jobs(&working, uid) < JOBS_PER_USER;) {
            start(change);
            if (has_job(each))
                vector_push(&working, uid);
        }
    }
    free(working.items);
}

static bool is_waiting(const struct sandbox *sandbox, enum cause cause)
{
    const struct change *each;
    TAILQ_FOREACH (each, &sandbox->changes, link)
        if (each->spec.cause == cause && !each->job)
            return true;
    return false;
}

void change_queue(struct sandbox *sandbox, const struct change_spec *spec)
{
    if (!spec->done && is_waiting(sandbox, spec->cause))
        return;
    struct change *change = allocate(1, sizeof *change);
    *change = (struct change){.sandbox = sandbox, .spec = *spec};
    TAILQ_INSERT_TAIL(&sandbox->changes, change, link);
    if (sandbox->stage >= STAGE_ENDING)
        changes_cancel(sandbox);
    else
        changes_advance(sandbox->supervisor);
}

void changes_cancel(struct sandbox *sandbox)
{
    struct error error;
    bool freed_a_turn = false;
    while (!TAILQ_EMPTY(&sandbox->changes)) {
        struct change *change = TAILQ_FIRST(&sandbox->changes);
        freed_a_turn |= change->job != NULL;
        job_cancel(change->job);
        retire(change, fail(&error, ECANCELED, "the sandbox has ended, or the daemon is stopping"), &error);
    }
    if (freed_a_turn && sandbox->stage == STAGE_ENDING)
        changes_advance(sandbox->supervisor);
}

static int on_mounts(sd_event_source *, int, uint32_t, void *sandbox)
{
    change_queue(sandbox, &(struct change_spec){.cause = CAUSE_MOUNTS});
    return 0;
}

int changes_follow_mounts(struct sandbox *sandbox, struct error *error)
{
    int result = sd_event_add_io(sandbox->supervisor->loop, &sandbox->mounts_source, sandbox->view.mounts,
                                 EPOLLPRI, on_mounts, sandbox);
    return result < 0 ? fail_system(error, result, "cannot watch the mount table") : 0;
}
