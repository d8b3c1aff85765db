#include "daemon/sandbox/start.h"
#include "lib/base/cgroup.h"
#include "lib/base/escape.h"
#include "lib/namespace/join_protocol.h"

#define DEATH_MILLISECONDS 10000

static int resume(struct sandbox *sandbox, struct error *error)
{
    namespaces_reopen(&sandbox->saved.namespaces, sandbox->saved.placement.cgroup, &sandbox->namespaces);
    bool has_mounts = sandbox->namespaces.mount_table >= 0;
    if (has_mounts)
        changes_follow_mounts(sandbox);
    if (sandbox_is_attached(sandbox))
        TRY(attach_follow_removal(sandbox, error));
    /* After an upgrade, the compiled policy may be of a kind that this version does not know. */
    if (!sandbox->saved.compiled.workspace || sandbox_raise(sandbox, error) < 0)
        TRY(change_compile_now(sandbox, error) ?: sandbox_raise(sandbox, error));
    if (has_mounts)
        change_queue(sandbox, &(struct change_spec){.cause = CAUSE_MOUNTS});
    return 0;
}

static void give_up(struct sandbox *sandbox, const char *reason)
{
    AUTO_FREE char *detail = format_text("ended, because the daemon could not adopt it: %s", reason);
    complain("%s was %s", sandbox->saved.name, detail);
    ANNOUNCE(sandbox, "adopt", .verdict = VERDICT_DENY, .severity = SEVERITY_WARNING, .detail = detail);
    sandbox_end(sandbox, detail);
}

/* Its slot is about to be swept, so nothing of it may still run. */
static int give_up_now(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *reason = escape_text(error->text);
    give_up(sandbox, reason);
    helper_end_sandbox(sandbox->cgroup);
    int result = cgroup_wait_empty(sandbox->cgroup, DEATH_MILLISECONDS);
    return result < 0 ? fail_system(error, result, "cannot adopt or end the sandbox %s", sandbox->saved.name)
                      : 0;
}

static int adopt(const char *path, struct error *error)
{
    CLEANUP(saved_state_clear) struct saved_state loaded = {0};
    TRY(saved_state_load(path, &loaded, error));
    struct sandbox *sandbox = sandbox_new(&loaded);
    const struct saved_state *saved = &sandbox->saved;
    sandbox->cgroup = cgroup_open(saved->placement.cgroup, error);
    if (sandbox->cgroup < 0 && sandbox->cgroup != -ENOENT)
        return sandbox->cgroup;
    if (saved->confined && cgroup_id(sandbox->cgroup) != saved->cgroup_id)
        close_descriptor(&sandbox->cgroup);
    if (!sandbox_is_attached(sandbox) && sandbox_open_event_pipe(sandbox, NULL, error) == 0)
        event_pipe_resume(sandbox->event_pipe);
    if (saved->confined && sandbox->cgroup < 0)
        ANNOUNCE(sandbox, "exit", .severity = SEVERITY_WARNING,
                 .detail =
                     "its cgroup was removed while the daemon was away, so any events of that time are lost");
    if (!saved->confined || sandbox->cgroup < 0)
        sandbox_end(sandbox, "");
    else if (resume(sandbox, error) < 0)
        return give_up_now(sandbox, error);
    /* Even one that has ended is adopted first, for the events that it left. */
    if (!sandbox_is_attached(sandbox) && !sandbox->event_pipe)
        sandbox_end(sandbox, "ended while the daemon was away");
    return 0;
}

int adopt_sandboxes(struct error *error)
{
    AUTO_STRINGS strings paths = instance_saved_states(&supervisor.instance);
    vector_foreach (path, &paths)
        TRY(adopt(*path, error));
    enforcer_sweep();
    /* Only now, because announcing reads the ring, which has the events of all. */
    FOREACH_SANDBOX (each) {
        if (each->stage != STAGE_RUNNING)
            continue;
        if (enforcer_backend() == BACKEND_NAMESPACE && each->saved.version != SANDBOX_VERSION)
            give_up(each, "its helpers are of another version of agentguard; start it again");
        else
            ANNOUNCE(each, "adopt");
    }
    return 0;
}
