#include "lib/base/process.h"

#include "lib/base/cgroup.h"

#define STAT_BYTES_MAX 4096
#define STATUS_BYTES_MAX (16 << 20)

/* Counted from the program's name, which may itself hold spaces. */
enum stat_field {
    FIELD_STATE = 1,
    FIELD_START_TIME = 20,
};

static const char *read_field(pid_t pid, enum stat_field number, struct buffer *stat)
{
    AUTO_FREE char *path = format_text("/proc/%d/stat", pid);
    const char *field = read_regular_file(path, STAT_BYTES_MAX, stat) < 0 ? NULL : strrchr(stat->data, ')');
    for (unsigned i = 0; field && i < number; i++)
        field = strchr(field + 1, ' ');
    return field ? field + 1 : NULL;
}

uint64_t process_start_time(pid_t pid)
{
    AUTO_BUFFER struct buffer stat = {0};
    const char *field = read_field(pid, FIELD_START_TIME, &stat);
    return field ? strtoull(field, NULL, 10) : UINT64_MAX;
}

bool process_is_stopped(pid_t pid)
{
    AUTO_BUFFER struct buffer stat = {0};
    const char *state = read_field(pid, FIELD_STATE, &stat);
    AUTO_FREE char *path = NULL;
    if (!state || *state == 'T' || cgroup_of_process(pid, &path) < 0)
        return state && *state == 'T';
    AUTO_CLOSE int cgroup = cgroup_open(path, &(struct error){0});
    char events[64];
    return cgroup_read(cgroup, "cgroup.events", events, sizeof events) == 0 && strstr(events, "frozen 1");
}

pid_t process_inner_pid(pid_t pid)
{
    AUTO_FREE char *path = format_text("/proc/%d/status", pid);
    AUTO_BUFFER struct buffer status = {0};
    char *at =
        read_regular_file(path, STATUS_BYTES_MAX, &status) < 0 ? NULL : strstr(status.data, "\nNSpid:\t");
    at = at ? strpbrk(at + strlen("\nNSpid:\t"), "\t\n") : NULL;
    return at && *at == '\t' ? (pid_t)strtol(at, NULL, 10) : 0;
}

int process_forbid_core_dumps(pid_t pid)
{
    return prlimit(pid, RLIMIT_CORE, &(struct rlimit){1, 1}, NULL) < 0 ? -errno : 0;
}
