#include "daemon/sandbox/adopt.h"

#include "daemon/sandbox/attach.h"
#include "daemon/sandbox/compile.h"
#include "lib/base/cgroup.h"

#define DEATH_MILLISECONDS 10000

struct recompiled {
    struct saved_state *saved;
    struct error *error;
    int result; /* positive until it is known */
};

static void on_compiled(void *context, int result, struct compile_output *made, const struct error *error)
{
    struct recompiled *recompiled = context;
    recompiled->result = result;
    *recompiled->error = *error;
    if (result == 0)
        compiled_exchange(made, recompiled->saved);
}

/* On a loop of its own, since the supervisor's would read events for sandboxes that are not adopted yet. */
static int recompile(struct sandbox *sandbox, struct error *error)
{
    struct saved_state *saved = &sandbox->saved;
    struct recompiled recompiled = {saved, error, 1};
    struct compilation compilation = {saved,       &saved->grants, false, sandbox->view.mount_namespace,
                                      on_compiled, &recompiled};
    if (sandbox->view.mounts < 0)
        return fail(error, ESTALE, "its mount namespace is gone");
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    int result = sd_event_new(&loop);
    if (result < 0)
        return fail_system(error, result, "cannot make an event loop");
    result = compile_start(loop, &compilation, NULL, error);
    while (result >= 0 && recompiled.result > 0)
        result = sd_event_run(loop, UINT64_MAX);
    return result < 0 ? result : recompiled.result < 0 ? recompiled.result : sandbox_save(sandbox, error);
}

static int resume(struct sandbox *sandbox, struct error *error)
{
    const struct saved_state *saved = &sandbox->saved;
    sandbox->view.key = saved->view;
    view_reopen(&sandbox->view, saved->placement.cgroup);
    int result = sandbox->view.mounts < 0 ? 0 : changes_follow_mounts(sandbox, error);
    if (result == 0 && sandbox_is_attached(sandbox))
        result = attach_follow_removal(sandbox, error);
    if (result < 0)
        return result;
    /* After an upgrade, the compiled policy may be of a kind that this version does not know. */
    if (!saved->compiled.workspace || sandbox_raise(sandbox, error) < 0) {
        result = recompile(sandbox, error);
        if (result == 0)
            result = sandbox_raise(sandbox, error);
    }
    if (result == 0 && sandbox->view.mounts >= 0)
        change_queue(sandbox, &(struct change_spec){.cause = CAUSE_MOUNTS});
    return result;
}

static int give_up(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *detail = format_text("ended, because the daemon could not adopt it: %s", error->text);
    sandbox_announce(sandbox, NULL,
                     (struct event){.kind = KIND_SANDBOX,
                                    .op = "adopt",
                                    .verdict = VERDICT_DENY,
                                    .severity = SEVERITY_WARNING,
                                    .detail = detail});
    sandbox_end(sandbox, detail, NULL);
    int result = cgroup_wait_empty(sandbox->cgroup, DEATH_MILLISECONDS);
    return result < 0 ? fail_system(error, result, "cannot adopt or end the sandbox %s", sandbox->saved.name)
                      : 0;
}

static int adopt(struct supervisor *supervisor, const char *path, struct error *error)
{
    CLEANUP(saved_state_clear) struct saved_state loaded = {0};
    TRY(saved_state_load(path, &loaded, error));
    struct sandbox *sandbox = sandbox_new(supervisor, &loaded);
    struct saved_state *saved = &sandbox->saved;
    sandbox->cgroup = cgroup_open(saved->placement.cgroup, error);
    if (sandbox->cgroup < 0 && sandbox->cgroup != -ENOENT)
        return sandbox->cgroup;
    if (saved->confined && cgroup_id(sandbox->cgroup) != saved->cgroup_id)
        close_descriptor(&sandbox->cgroup);
    if (!sandbox_is_attached(sandbox) && sandbox_open_event_pipe(sandbox, NULL, error) == 0)
        event_pipe_resume(sandbox->event_pipe);

    if (!saved->confined || sandbox->cgroup < 0) {
        if (saved->confined)
            sandbox_announce(sandbox, NULL,
                             (struct event){.kind = KIND_SANDBOX,
                                            .op = "exit",
                                            .severity = SEVERITY_WARNING,
                                            .detail = "its cgroup was removed while the daemon was away, so "
                                                      "any events of that time are lost"});
        sandbox_end(sandbox, "", NULL);
        return 0;
    }
    if (resume(sandbox, error) < 0)
        return give_up(sandbox, error);
    /* Even one that has ended is adopted first, for the events that it left. */
    if (!sandbox_is_attached(sandbox) && !sandbox->event_pipe)
        sandbox_end(sandbox, "ended while the daemon was away", NULL);
    return 0;
}

int adopt_sandboxes(struct supervisor *supervisor, struct error *error)
{
    CLEANUP(strings_clear) strings paths = {0};
    instance_remove_drafts(supervisor->spec.instance);
    instance_saved_states(supervisor->spec.instance, &paths);
    vector_foreach (path, &paths) {
        TRY(adopt(supervisor, *path, error));
    }
    enforcer_sweep(supervisor->enforcer);
    /* Only now, because announcing reads the ring, which has the events of all. */
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        if (each->stage == STAGE_RUNNING)
            sandbox_announce(each, NULL, (struct event){.kind = KIND_SANDBOX, .op = "adopt"});
    return 0;
}
