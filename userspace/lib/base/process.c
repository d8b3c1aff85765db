#include "lib/base/process.h"

#include "lib/base/cgroup.h"

#define FILE_BYTES_MAX (1 << 20)
#define PROCESSES_MAX 4096

const char *proc_path(char path[64], pid_t pid, const char *file)
{
    if (pid)
        snprintf(path, 64, "/proc/%d/%s", pid, file);
    else
        snprintf(path, 64, "/proc/self/%s", file);
    return path;
}

char *process_read(pid_t pid, const char *file)
{
    struct buffer text = {0};
    int result = read_regular_file(PROC_PATH(pid, file), FILE_BYTES_MAX, &text);
    buffer_cut(&text, result < 0 ? 0 : text.length);
    return text.data;
}

/* Counted from the program's name, which may itself hold spaces. */
static const char *stat_field(const char *stat, unsigned number)
{
    const char *field = strrchr(stat, ')');
    while (field && number--)
        field = strchr(field + 1, ' ');
    return field ? field + 1 : NULL;
}

uint64_t process_start_time(pid_t pid)
{
    AUTO_FREE char *stat = process_read(pid, "stat");
    const char *field = stat_field(stat, 20);
    return pid && field ? strtoull(field, NULL, 10) : UINT64_MAX;
}

bool process_is_stopped(pid_t pid)
{
    AUTO_FREE char *stat = pid ? process_read(pid, "stat") : copy_text(""), *path = NULL;
    const char *state = stat_field(stat, 1);
    if (!state || *state == 'T' || cgroup_of_process(pid, &path) < 0)
        return state && *state == 'T';
    AUTO_CLOSE int cgroup = cgroup_open(path, NO_ERROR);
    char events[64];
    return cgroup_read(cgroup, "cgroup.events", events, sizeof events) == 0 && strstr(events, "frozen 1");
}

pid_t process_inner_pid(pid_t pid)
{
    AUTO_FREE char *status = process_read(pid, "status");
    const char *at = strstr(status, "\nNSpid:\t");
    at = at ? strpbrk(at + strlen("\nNSpid:\t"), "\t\n") : NULL;
    return at && *at == '\t' ? (pid_t)strtol(at, NULL, 10) : 0;
}

bool process_user(pid_t pid, struct user *user)
{
    AUTO_FREE char *status = process_read(pid, "status");
    char *uid = strstr(status, "\nUid:"), *gid = strstr(status, "\nGid:"),
         *groups = strstr(status, "\nGroups:");
    if (!pid || !uid || !gid || !groups)
        return false;
    user->uid = strtoul(strchr(uid, ':') + 1, NULL, 10);
    user->gid = strtoul(strchr(gid, ':') + 1, NULL, 10);
    /* The next line starts with a letter, which ends the numbers. */
    for (char *end, *next = strchr(groups, ':') + 1;; next = end) {
        gid_t group = strtoul(next, &end, 10);
        if (end == next)
            return true;
        vector_push(&user->groups, group);
    }
}

pid_t oldest_process(const char *cgroup)
{
    AUTO_VECTOR pids processes = {0};
    cgroup_processes(cgroup, PROCESSES_MAX, &processes);
    pid_t oldest = 0;
    uint64_t earliest = UINT64_MAX;
    vector_foreach (pid, &processes) {
        uint64_t started = process_start_time(*pid);
        if (started < earliest) {
            earliest = started;
            oldest = *pid;
        }
    }
    return oldest;
}

int process_forbid_core_dumps(pid_t pid)
{
    return prlimit(pid, RLIMIT_CORE, &(struct rlimit){1, 1}, NULL) < 0 ? -errno : 0;
}

uint64_t process_namespace(pid_t pid, const char *file)
{
    struct stat status;
    return stat(PROC_PATH(pid, file), &status) < 0 ? 0 : status.st_ino;
}

void process_take_default_action(pid_t receivers, int number)
{
    sigset_t one, before;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    kill(receivers, number);
    sigprocmask(SIG_UNBLOCK, &one, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
