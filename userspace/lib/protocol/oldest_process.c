#include "lib/protocol/oldest_process.h"

#include "lib/base/cgroup.h"
#include "lib/base/process.h"

#define PROCESSES_MAX 4096
#define PROC_BYTES_MAX (1 << 20)

static bool read_proc(pid_t pid, const char *file, struct buffer *text)
{
    AUTO_FREE char *path = format_text("/proc/%d/%s", pid, file);
    return read_regular_file(path, PROC_BYTES_MAX, text) >= 0 && text->length;
}

static bool read_user(pid_t pid, struct user *user)
{
    AUTO_BUFFER struct buffer status = {0};
    if (!read_proc(pid, "status", &status))
        return false;
    const char *uid = strstr(status.data, "\nUid:");
    const char *gid = strstr(status.data, "\nGid:");
    char *groups = strstr(status.data, "\nGroups:");
    if (!uid || !gid || !groups)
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

void oldest_process_read(pid_t pid, struct oldest_process *oldest)
{
    *oldest = (struct oldest_process){0};
    if (pid && read_user(pid, &oldest->user))
        oldest->pid = pid;
}

void oldest_process_find(const char *cgroup, struct oldest_process *oldest)
{
    pid_t first = 0;
    pids processes = {0};
    cgroup_processes(cgroup, PROCESSES_MAX, &processes);
    uint64_t earliest = UINT64_MAX;
    vector_foreach (pid, &processes) {
        uint64_t started = process_start_time(*pid);
        if (started < earliest) {
            earliest = started;
            first = *pid;
        }
    }
    free(processes.items);
    oldest_process_read(first, oldest);
}

void oldest_process_describe(const struct oldest_process *oldest, struct policy_request *request)
{
    const struct passwd *account = getpwuid(oldest->user.uid);
    bool has_home = account && account->pw_dir[0] == '/' && account->pw_dir[1];
    request->uid = oldest->user.uid;
    free(request->home);
    request->home = copy_text(has_home ? account->pw_dir : "/nonexistent");
    strings_clear(&request->environment);
    vector_push(&request->environment, format_text("HOME=%s", request->home));
}

void oldest_process_clear(struct oldest_process *oldest)
{
    user_clear(&oldest->user);
}
