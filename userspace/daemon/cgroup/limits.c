#include "daemon/cgroup/limits.h"

#include "lib/base/cgroup.h"

#define CPU_PERIOD_MICROSECONDS 100000
#define CPU_QUOTA_LEAST 1000

bool limits_need_controllers(const struct limits *limits)
{
    return limits->memory_bytes || limits->processes || limits->millicpus;
}

bool limits_can_cap_processes(void)
{
    char controllers[256];
    AUTO_CLOSE int root = cgroup_open("/", NO_ERROR);
    return cgroup_read(root, "cgroup.controllers", controllers, sizeof controllers) == 0 &&
           strstr(controllers, "pids");
}

/* Below any cgroup but the machine's root, a controller and processes do not mix. */
static int hand_down(const char *path, const char *controller)
{
    char processes[16];
    AUTO_CLOSE int cgroup = cgroup_open(path, NO_ERROR);
    if (cgroup < 0)
        return cgroup;
    cgroup_read(cgroup, "cgroup.procs", processes, sizeof processes);
    if (processes[0] && faccessat(cgroup, "cgroup.type", F_OK, 0) == 0)
        return -EBUSY;
    return cgroup_write(cgroup, "cgroup.subtree_control", "+%s", controller);
}

/* Starts at the parent, because a controller usually comes that far already. */
static int enable(const char *path, const char *controller)
{
    if (!*path)
        return -ENOENT;
    AUTO_FREE char *parent = copy_text(path);
    *strrchr(parent, '/') = '\0';
    int result = hand_down(parent, controller);
    if (result == -ENOENT && enable(parent, controller) == 0)
        result = hand_down(parent, controller);
    return result;
}

/* For cpu.max, the quota is scaled to our period. Zero if there is no limit. */
static uint64_t read_limit(int cgroup, const char *file)
{
    char text[64];
    char *rest;
    cgroup_read(cgroup, file, text, sizeof text);
    uint64_t value = strtoull(text, &rest, 10);
    uint64_t period = strtoull(rest, NULL, 10);
    return period ? value * CPU_PERIOD_MICROSECONDS / period : value;
}

/* A zero value lifts the limit. */
static int set_limit(const char *path, const char *controller, const char *file, uint64_t value, bool foreign,
                     struct error *error)
{
    AUTO_CLOSE int cgroup = cgroup_open(path, error);
    if (cgroup < 0)
        return cgroup;
    uint64_t present = foreign ? read_limit(cgroup, file) : 0;
    if (foreign && (!value || (present && present <= value)))
        return 0;
    int result = faccessat(cgroup, file, F_OK, 0) == 0 ? 0 : enable(path, controller);
    if (result == -ENOENT)
        return fail(error, ENOTSUP,
                    "cannot enforce the limit on %s: cgroup v2 has no such controller here; boot with "
                    "systemd.unified_cgroup_hierarchy=1, or take the limit out of the policy",
                    controller);
    if (result == -EBUSY)
        return fail(error, EBUSY,
                    "cannot enforce the limit on %s: a cgroup above %s has processes of its own, and so "
                    "cannot hand the controller down",
                    controller, path);
    if (result == 0 && value && strcmp(controller, "cpu") == 0)
        result = cgroup_write(cgroup, file, "%" PRIu64 " %d", value, CPU_PERIOD_MICROSECONDS);
    else if (result == 0)
        result = value ? cgroup_write(cgroup, file, "%" PRIu64, value) : cgroup_write(cgroup, file, "max");
    if (result < 0)
        return fail_system(error, result, "cannot enforce the limit on %s", controller);
    /* Else what passes the limit would merely move to swap. */
    if (strcmp(controller, "memory") == 0)
        cgroup_write(cgroup, "memory.swap.max", "%s", value ? "0" : "max");
    return 0;
}

void limits_cap_processes(const char *cgroup)
{
    set_limit(cgroup, "pids", "pids.max", DEFAULT_PROCESSES, false, NO_ERROR);
}

static uint64_t cpu_quota(uint64_t millicpus)
{
    uint64_t quota = millicpus * (CPU_PERIOD_MICROSECONDS / 1000);
    return quota && quota < CPU_QUOTA_LEAST ? CPU_QUOTA_LEAST : quota;
}

int limits_apply(const char *cgroup, bool foreign, const struct limits *before, const struct limits *after,
                 struct error *error)
{
    uint64_t fallback = foreign ? 0 : DEFAULT_PROCESSES;
    int result = 0;
    if (after->memory_bytes != before->memory_bytes)
        result = set_limit(cgroup, "memory", "memory.max", after->memory_bytes, foreign, error);
    if (result == 0 && after->processes != before->processes)
        result = set_limit(cgroup, "pids", "pids.max", after->processes ?: fallback, foreign, error);
    if (result == 0 && after->millicpus != before->millicpus)
        result = set_limit(cgroup, "cpu", "cpu.max", cpu_quota(after->millicpus), foreign, error);
    return result;
}

static const char *const LIMIT_FILES[LIMIT_FILE_COUNT] = {"memory.max", "memory.swap.max", "pids.max",
                                                          "cpu.max"};

void limits_save(int cgroup, struct saved_limits *saved)
{
    for (size_t i = 0; i < LIMIT_FILE_COUNT; i++)
        cgroup_read(cgroup, LIMIT_FILES[i], saved->texts[i], sizeof saved->texts[i]);
}

void limits_restore(int cgroup, const struct saved_limits *saved)
{
    for (size_t i = 0; i < LIMIT_FILE_COUNT; i++)
        cgroup_write(cgroup, LIMIT_FILES[i], "%s", saved->texts[i][0] ? saved->texts[i] : "max");
}

static uint64_t read_counter(int cgroup, const char *file, const char *label)
{
    char text[256];
    cgroup_read(cgroup, file, text, sizeof text);
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

uint64_t limits_memory_kills(int cgroup)
{
    /* The kills are counted whichever limit caused them, the machine's too. */
    return read_counter(cgroup, "memory.events", "\noom ")
               ? read_counter(cgroup, "memory.events", "\noom_kill ")
               : 0;
}

uint64_t limits_refused_forks(int cgroup)
{
    return read_counter(cgroup, "pids.events", "max ");
}
