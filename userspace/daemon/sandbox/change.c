#include "daemon/sandbox/change.h"

#include "daemon/cgroup/limits.h"

#define COMPILE_SECONDS 60
/* Counted by user, because a user can stop their own workers. */
#define JOBS_PER_USER 4

struct policy_change {
    TAILQ_ENTRY(policy_change) link;
    struct sandbox *sandbox;
    struct change_spec spec; /* once it has started, its grants are those that it adds or removes */
    struct saved_state next; /* its grants, and then its snapshot and compiled policy too */
    struct job *job;
    bool started;
};

static VECTOR(uid_t) compiling; /* the user of each job */
static void advance(void);

static void announce(const struct policy_change *change, int result, const struct error *error)
{
    static const char *const NAMES[] = {
        [CAUSE_ALLOW] = "allow",   [CAUSE_REVOKE] = "revoke",  [CAUSE_RELOAD] = "reload",
        [CAUSE_EXPIRY] = "expire", [CAUSE_MOUNTS] = "remount",
    };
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
                                    .op = NAMES[spec->cause],
                                    .verdict = result < 0 ? VERDICT_DENY : VERDICT_ALLOW,
                                    .severity = result < 0 ? SEVERITY_WARNING : usual,
                                    .target = *flags ? flags : change->sandbox->saved.compiled.workspace,
                                    .detail = result < 0 ? error->text : term});
}

static void retire(struct policy_change *change, int result, const struct error *error)
{
    TAILQ_REMOVE(&change->sandbox->changes, change, link);
    if (change->spec.done)
        change->spec.done(change->spec.context, change->sandbox, result, error);
    grants_clear(&change->spec.grants);
    saved_state_clear(&change->next);
    free(change);
}

static void conclude(struct policy_change *change, int result, const struct error *error)
{
    struct sandbox *sandbox = change->sandbox;
    enum cause cause = change->spec.cause;
    if (cause != CAUSE_START)
        announce(change, result, error);
    retire(change, result, error);
    if (result == 0 && cause != CAUSE_START && sandbox->stage == STAGE_RUNNING)
        sandbox_set_stage(sandbox, STAGE_RUNNING);
    /* Else spoiling its own policy would be a way for a sandbox to keep a grant. */
    if (result < 0 && cause == CAUSE_EXPIRY)
        sandbox_end(sandbox, "a grant expired, and could not be taken back");
}

static void exchange(struct saved_state *saved, struct saved_state *other)
{
    other->grants = TAKE(saved->grants, other->grants);
    other->snapshot = TAKE(saved->snapshot, other->snapshot);
    other->compiled = TAKE(saved->compiled, other->compiled);
}

/* Leaves the policy and the grants that are not in force in `next`. */
static int apply(struct sandbox *sandbox, struct saved_state *next, struct error *error)
{
    struct saved_state *saved = &sandbox->saved;
    struct saved_limits old_limits;
    limits_save(sandbox->cgroup, &old_limits);
    /* Events that wait name their rules by the old policy. */
    walls_flush(sandbox->walls);
    exchange(saved, next);
    int result = limits_apply(saved->placement.cgroup, sandbox_is_attached(sandbox), &next->compiled.limits,
                              &saved->compiled.limits, error)
                     ?: sandbox_save(sandbox, error) ?: walls_update(sandbox->walls, &saved->compiled, error);
    if (result < 0) {
        exchange(saved, next);
        limits_restore(sandbox->cgroup, &old_limits);
        sandbox_save(sandbox, NO_ERROR);
    }
    return result;
}

static int take_policy(struct policy_change *change, struct blob output, struct error *error)
{
    grants kept = TAKE(change->next.grants, (grants){0});
    bool whole = saved_state_read(output, &change->next) && change->next.compiled.workspace;
    grants_clear(&change->next.grants);
    change->next.grants = kept;
    if (!whole)
        return fail(error, EBADMSG, "the compiled policy is cut short");
    if (change->spec.cause != CAUSE_START)
        return apply(change->sandbox, &change->next, error);
    exchange(&change->sandbox->saved, &change->next);
    return 0;
}

static void on_compiled(void *change, int result, struct blob output, const struct error *said)
{
    struct error error = *said;
    if (result == -ETIME)
        fail(&error, ETIME, "reading the policy took more than %d seconds", COMPILE_SECONDS);
    conclude(change, result ?: take_policy(change, output, &error), &error);
    advance();
}

static bool takes_back(const struct change_spec *spec, const struct grant *grant)
{
    if (spec->cause == CAUSE_EXPIRY)
        return grant->expires && grant->expires <= boot_microseconds();
    return spec->cause == CAUSE_REVOKE && (!spec->grants.count || grants_have(&spec->grants, &grant->rule));
}

static int plan_grants(struct policy_change *change, struct error *error)
{
    struct change_spec *spec = &change->spec;
    const grants *before = &change->sandbox->saved.grants;
    CLEANUP(grants_clear) grants removed = {0};
    vector_foreach (grant, before)
        grants_add(takes_back(spec, grant) ? &removed : &change->next.grants, grant);
    vector_foreach (grant, &spec->grants) {
        if (spec->cause == CAUSE_ALLOW)
            grants_add(&change->next.grants, grant);
        else if (!grants_have(before, &grant->rule))
            return fail(error, ENOENT, "--%s %.200s was not granted with 'agentguard allow'",
                        flag_name(grant->rule.kind), grant->rule.text);
    }
    if (change->next.grants.count > GRANTS_MAX)
        return fail(error, E2BIG, "a sandbox may have at most %d grants; put them in its policy", GRANTS_MAX);
    if (spec->cause != CAUSE_ALLOW)
        removed = TAKE(spec->grants, removed);
    return 0;
}

static bool changes_nothing(const struct policy_change *change)
{
    const struct sandbox *sandbox = change->sandbox;
    enum cause cause = change->spec.cause;
    /* One that was adopted with no snapshot is compiled once, to get one. */
    if (cause == CAUSE_MOUNTS)
        return sandbox->saved.snapshot.length &&
               namespaces_have_mounts(&sandbox->namespaces, sandbox->saved.compiled.mounts);
    return (cause == CAUSE_REVOKE || cause == CAUSE_EXPIRY) && !change->spec.grants.count;
}

static int start_job(struct policy_change *change, struct error *error)
{
    const struct sandbox *sandbox = change->sandbox;
    if (sandbox->namespaces.mount_table < 0)
        return fail(error, ESTALE, "no process is left in the mount namespace that the sandbox began in");
    struct saved_state input = sandbox->saved;
    input.grants = change->next.grants;
    input.compiled.files.size = 0;
    const struct job_spec spec = {
        .name = JOB_COMPILE,
        .user = &input.user,
        .arguments = json_pack("{sb}", "reread", change->spec.cause == CAUSE_RELOAD),
        .saved = &input,
        .mount_namespace = sandbox->namespaces.mount,
        .in_container = sandbox_is_attached(sandbox) && sandbox->namespaces.mount >= 0,
        .seconds = COMPILE_SECONDS,
        .done = on_compiled,
        .context = change,
    };
    return job_start(&spec, &change->job, error);
}

static void start(struct policy_change *change)
{
    struct error error;
    change->started = true;
    int result = plan_grants(change, &error);
    if (result < 0 || changes_nothing(change))
        retire(change, result, &error);
    else if ((result = start_job(change, &error)) < 0)
        conclude(change, result, &error);
}

static void note_job(const struct sandbox *sandbox)
{
    if (!TAILQ_EMPTY(&sandbox->changes) && TAILQ_FIRST(&sandbox->changes)->job)
        vector_push(&compiling, sandbox->saved.user.uid);
}

static struct policy_change *next_due(const struct sandbox *sandbox)
{
    struct policy_change *first = TAILQ_FIRST(&sandbox->changes);
    if (!first || first->started ||
        sandbox->stage != (first->spec.cause == CAUSE_START ? STAGE_COMPILING : STAGE_RUNNING))
        return NULL;
    size_t jobs = 0;
    vector_foreach (uid, &compiling)
        jobs += *uid == sandbox->saved.user.uid;
    return jobs < JOBS_PER_USER && !supervisor.stopping ? first : NULL;
}

/* Starts those whose turn it is. */
static void advance(void)
{
    compiling.count = 0;
    FOREACH_SANDBOX (each)
        note_job(each);
    /* The newest first, so that a start does not wait for a reload of all the others. */
    struct sandbox *each;
    TAILQ_FOREACH_REVERSE (each, &supervisor.sandboxes, sandboxes, link)
        for (struct policy_change *change; (change = next_due(each)); note_job(each))
            start(change);
}

static struct policy_change *add_change(struct sandbox *sandbox, const struct change_spec *spec)
{
    struct policy_change *change = allocate(1, sizeof *change);
    *change = (struct policy_change){.sandbox = sandbox, .spec = *spec};
    TAILQ_INSERT_TAIL(&sandbox->changes, change, link);
    return change;
}

void change_queue(struct sandbox *sandbox, const struct change_spec *spec)
{
    const struct policy_change *each;
    TAILQ_FOREACH (each, &sandbox->changes, link)
        if (!spec->done && each->spec.cause == spec->cause && !each->started)
            return;
    add_change(sandbox, spec);
    if (sandbox->stage >= STAGE_ENDING)
        changes_cancel(sandbox);
    else
        advance();
}

static void note_outcome(void *context, struct sandbox *, int result, const struct error *error)
{
    *(struct job_result *)context = (struct job_result){true, result, *error};
}

int change_compile_now(struct sandbox *sandbox, struct error *error)
{
    struct job_result outcome = {0};
    struct policy_change *change =
        add_change(sandbox, &(struct change_spec){.done = note_outcome, .context = &outcome});
    start(change);
    if (!outcome.finished)
        job_wait(change->job);
    *error = outcome.error;
    return outcome.result ?: sandbox_save(sandbox, error);
}

void changes_cancel(struct sandbox *sandbox)
{
    struct error error;
    for (struct policy_change *change; (change = TAILQ_FIRST(&sandbox->changes));) {
        job_cancel(change->job);
        retire(change, fail(&error, ECANCELED, "the sandbox has ended, or the daemon is stopping"), &error);
    }
}

static void on_mounts(void *sandbox)
{
    change_queue(sandbox, &(struct change_spec){.cause = CAUSE_MOUNTS});
}

void changes_follow_mounts(struct sandbox *sandbox)
{
    watch_descriptor(&sandbox->mounts_watch, sandbox->namespaces.mount_table, EPOLLPRI, on_mounts, sandbox);
}

static void on_expiry(void *sandbox)
{
    change_queue(sandbox, &(struct change_spec){.cause = CAUSE_EXPIRY});
}

void changes_observe(struct sandbox *sandbox)
{
    uint64_t expiry = grants_next_expiry(&sandbox->saved.grants);
    if (sandbox->stage == STAGE_RUNNING && expiry)
        watch_deadline(&sandbox->expiry_timer, expiry, on_expiry, sandbox);
    if (sandbox->stage == STAGE_ENDING)
        changes_cancel(sandbox);
    if (sandbox->stage == STAGE_RUNNING || sandbox->stage == STAGE_ENDING)
        advance();
}
