#include "daemon/cgroup/mark.h"
#include "daemon/sandbox/start.h"
#include "lib/base/cgroup.h"

struct attach_request {
    change_done done;
    void *context;
};

static void end_if_removed(void *context)
{
    struct sandbox *sandbox = context;
    if (faccessat(sandbox->cgroup, "cgroup.events", F_OK, 0) < 0 && errno == ENOENT)
        sandbox_end(sandbox, "its cgroup was removed");
}

int attach_follow_removal(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *parent = format_text("%s%s", cgroup_mount(), sandbox->saved.placement.cgroup);
    *strrchr(parent, '/') = '\0';
    int result = watch_removals(&sandbox->removal_watch, parent, end_if_removed, sandbox);
    return result < 0 ? fail_system(error, result, "cannot watch %s", parent) : 0;
}

static int check_process(pid_t pid, const char *who, const char *cgroup, struct error *error)
{
    AUTO_FREE char *path = NULL;
    if (cgroup_of_process(pid, &path) == 0 && path_within(path, cgroup))
        return fail(error, EINVAL, "the cgroup %s holds %s", cgroup, who);
    return 0;
}

static int check_cgroup(const char *path, struct error *error)
{
    FOREACH_SANDBOX (each) {
        const char *other = each->saved.placement.cgroup;
        if (other && each->stage < STAGE_ENDING && (path_within(other, path) || path_within(path, other)))
            return fail(error, EEXIST, "the cgroup %s overlaps the sandbox %s", path, each->saved.name);
    }
    if (mark_covers(path))
        return fail(error, EEXIST, "the cgroup %s is in a sandbox already", path);
    TRY(check_process(getpid(), "the daemon itself", path, error));
    return check_process(1, "the machine's first process", path, error);
}

static void on_compiled(void *context, struct sandbox *sandbox, int result, const struct error *said)
{
    AUTO_FREE struct attach_request *request = context;
    struct error error = *said;
    result = result ?: attach_follow_removal(sandbox, &error) ?: sandbox_confine(sandbox, &error);
    if (result == 0)
        ANNOUNCE(sandbox, "attach", .target = sandbox->saved.placement.cgroup);
    request->done(request->context, sandbox, result, &error);
    if (sandbox_end_on_failure(sandbox, result, &error) == 0)
        end_if_removed(sandbox);
}

int attach_start(struct saved_state *saved, pid_t caller, change_done done, void *context,
                 struct error *error)
{
    const char *path = saved->placement.cgroup;
    if (path[0] != '/' || strstr(path, "//") || strstr(path, "/.") || path[strlen(path) - 1] == '/')
        return fail(error, EINVAL, "give a cgroup below the root, such as /system.slice/agent.service");
    AUTO_CLOSE int cgroup = cgroup_open(path, error);
    struct sandbox *sandbox;
    TRY(cgroup);
    TRY(check_cgroup(path, error));
    TRY(admit(saved, caller, &sandbox, error));
    sandbox->cgroup = TAKE(cgroup, -1);
    struct attach_request *request = allocate(1, sizeof *request);
    *request = (struct attach_request){done, context};
    change_queue(sandbox,
                 &(struct change_spec){.cause = CAUSE_START, .done = on_compiled, .context = request});
    return 0;
}
