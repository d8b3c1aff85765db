#include "daemon/sandbox/attach.h"

#include <sys/inotify.h>

#include "daemon/cgroup/mark.h"
#include "daemon/sandbox/admit.h"
#include "lib/base/cgroup.h"

struct attempt {
    change_done done;
    void *context;
};

static void end_if_removed(struct sandbox *sandbox)
{
    if (faccessat(sandbox->cgroup, "cgroup.events", F_OK, 0) < 0 && errno == ENOENT)
        sandbox_end(sandbox, "its cgroup was removed", NULL);
}

static int on_removal(sd_event_source *, const struct inotify_event *, void *sandbox)
{
    end_if_removed(sandbox);
    return 0;
}

int attach_follow_removal(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *parent = format_text("%s%s", cgroup_mount(), sandbox->saved.placement.cgroup);
    *strrchr(parent, '/') = '\0';
    int result = sd_event_add_inotify(sandbox->supervisor->loop, &sandbox->removal_source, parent,
                                      IN_DELETE | IN_ONLYDIR, on_removal, sandbox);
    return result < 0 ? fail_system(error, result, "cannot watch %s", parent) : 0;
}

static int check_process(pid_t pid, const char *who, const char *cgroup, struct error *error)
{
    AUTO_FREE char *path = NULL;
    if (cgroup_of_process(pid, &path) == 0 && cgroup_contains(cgroup, path))
        return fail(error, EINVAL, "the cgroup %s holds %s", cgroup, who);
    return 0;
}

static int check_cgroup(const struct supervisor *supervisor, const char *path, struct error *error)
{
    if (path[0] != '/' || strstr(path, "//") || strstr(path, "/.") || path[strlen(path) - 1] == '/')
        return fail(error, EINVAL, "give a cgroup below the root, such as /system.slice/agent.service");
    AUTO_CLOSE int cgroup = cgroup_open(path, error);
    if (cgroup < 0)
        return cgroup;
    const struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link) {
        const char *other = each->saved.placement.cgroup;
        if (other && each->stage < STAGE_ENDING &&
            (cgroup_contains(path, other) || cgroup_contains(other, path)))
            return fail(error, EEXIST, "the cgroup %s overlaps the sandbox %s", path, each->saved.name);
    }
    if (mark_covers(path))
        return fail(error, EEXIST, "the cgroup %s is in a sandbox already", path);
    int result = check_process(getpid(), "the daemon itself", path, error);
    return result < 0 ? result : check_process(1, "the machine's first process", path, error);
}

static void on_compiled(void *context, struct sandbox *sandbox, int result, const struct error *said)
{
    AUTO_FREE struct attempt *attempt = context;
    struct error error = *said;
    if (result == 0)
        result = attach_follow_removal(sandbox, &error);
    if (result == 0)
        result = sandbox_confine(sandbox, &error);
    if (result == 0)
        sandbox_announce(
            sandbox, NULL,
            (struct event){.kind = KIND_SANDBOX, .op = "attach", .target = sandbox->saved.placement.cgroup});
    attempt->done(attempt->context, sandbox, result, &error);
    if (result < 0)
        sandbox_end(sandbox, error.text, NULL);
    else
        end_if_removed(sandbox);
}

int attach_start(struct supervisor *supervisor, struct saved_state *saved, pid_t viewer, change_done done,
                 void *context, struct error *error)
{
    TRY(check_cgroup(supervisor, saved->placement.cgroup, error));
    struct sandbox *sandbox;
    TRY(admit(supervisor, saved, viewer, &sandbox, error));
    sandbox->cgroup = cgroup_open(sandbox->saved.placement.cgroup, error);
    if (sandbox->cgroup < 0) {
        sandbox_end(sandbox, error->text, NULL);
        return sandbox->cgroup;
    }
    struct attempt *attempt = allocate(1, sizeof *attempt);
    *attempt = (struct attempt){done, context};
    change_queue(sandbox,
                 &(struct change_spec){.cause = CAUSE_START, .done = on_compiled, .context = attempt});
    return 0;
}
