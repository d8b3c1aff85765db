#include "daemon/cgroup/placement.h"

#include <bpf/bpf.h>

#include "daemon/cgroup/limits.h"
#include "lib/base/cgroup.h"

#define HOLDER_PREFIX "agentguard."
#define LIMIT_TEXT_MAX 1024

static const char *const LIMIT_FILES[] = {"pids.max", "memory.max", "memory.high", "memory.swap.max",
                                          "cpu.max",  "io.max",     "cpuset.cpus"};

/* What systemd attaches for IPAddressDeny=, DevicePolicy= and SocketBindDeny=, and firewalls for connect. */
static const enum bpf_attach_type FILTERS[] = {BPF_CGROUP_INET_INGRESS, BPF_CGROUP_INET_EGRESS,
                                               BPF_CGROUP_DEVICE, BPF_CGROUP_INET4_BIND,
                                               BPF_CGROUP_INET4_CONNECT};

static bool read_limit(int cgroup, const char *file, char text[LIMIT_TEXT_MAX])
{
    return cgroup_read(cgroup, file, text, LIMIT_TEXT_MAX) == 0 && text[0] >= '0' && text[0] <= '9';
}

static bool has_limits(int cgroup)
{
    char text[LIMIT_TEXT_MAX];
    for (size_t i = 0; i < COUNT_OF(LIMIT_FILES); i++)
        if (read_limit(cgroup, LIMIT_FILES[i], text))
            return true;
    return false;
}

static bool has_filters(int cgroup)
{
    for (size_t i = 0; i < COUNT_OF(FILTERS); i++) {
        __u32 count = 0;
        if (bpf_prog_query(cgroup, FILTERS[i], 0, NULL, NULL, &count) == 0 && count)
            return true;
    }
    return false;
}

/* Gives 1 for beside the caller's cgroup, and 0 for below it. */
static int goes_beside(const char *caller_cgroup, const struct limits *limits, struct error *error)
{
    bool needed = limits_need_controllers(limits);
    if (strcmp(caller_cgroup, "/") == 0 || (!needed && !limits_can_cap_processes()))
        return 0;
    AUTO_CLOSE int caller = cgroup_open(caller_cgroup, error);
    if (caller < 0)
        return caller;
    if (!needed)
        return !has_limits(caller) && !has_filters(caller);
    if (has_filters(caller))
        return fail(
            error, ENOTSUP,
            "cannot enforce the policy's limits without leaving %s, which filters devices or addresses; "
            "set the limits on that unit instead",
            caller_cgroup);
    return 1;
}

int placement_choose(const char *caller_cgroup, const char *id, const char *name, const struct limits *limits,
                     struct placement *placement, struct error *error)
{
    int beside = goes_beside(caller_cgroup, limits, error);
    if (beside < 0)
        return beside;
    AUTO_FREE char *parent = copy_text(caller_cgroup);
    if (beside || strcmp(parent, "/") == 0)
        *strrchr(parent, '/') = '\0';
    placement->caller = copy_text(caller_cgroup);
    placement->holder = format_text("%s/" HOLDER_PREFIX "%s", parent, id);
    /* The suffix keeps a name such as "cpu.max" clear of the kernel's files. */
    placement->cgroup = format_text("%s/%s.sandbox", placement->holder, name);
    return 0;
}

static int copy_limits(const char *caller_cgroup, const char *holder_path, struct error *error)
{
    AUTO_CLOSE int holder = cgroup_open(holder_path, error);
    if (holder < 0)
        return holder;
    AUTO_CLOSE int caller = cgroup_open(caller_cgroup, error);
    if (caller < 0)
        return caller;
    for (size_t i = 0; i < COUNT_OF(LIMIT_FILES); i++) {
        char text[LIMIT_TEXT_MAX];
        if (!read_limit(caller, LIMIT_FILES[i], text))
            continue;
        char *rest;
        for (const char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
            int result = cgroup_write(holder, LIMIT_FILES[i], "%s", line);
            if (result < 0)
                return fail_system(error, result, "cannot carry over %s of %s", LIMIT_FILES[i],
                                   caller_cgroup);
        }
    }
    return 0;
}

int placement_create(const struct placement *placement, struct error *error)
{
    AUTO_CLOSE int holder = cgroup_create(placement->holder, error);
    return holder < 0 ? holder : cgroup_create(placement->cgroup, error);
}

int placement_limit(const struct placement *placement, const struct limits *limits, struct error *error)
{
    bool beside = placement->holder && !path_within(placement->holder, placement->caller);
    int result = beside && limits_need_controllers(limits)
                     ? copy_limits(placement->caller, placement->holder, error)
                     : 0;
    if (result == 0)
        result = limits_apply(placement->cgroup, !placement->holder, &(struct limits){0}, limits, error);
    if (result == 0 && placement->holder && !limits->processes)
        limits_cap_processes(placement->cgroup);
    return result;
}
