#include "sandbox/occupant.h"

#include <pwd.h>

#include "base/cgroup.h"
#include "base/path.h"
#include "base/process.h"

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

void occupant_read(pid_t pid, struct occupant *occupant)
{
    *occupant = (struct occupant){0};
    if (pid && read_user(pid, &occupant->user))
        occupant->pid = pid;
}

void occupant_find(const char *cgroup, struct occupant *occupant)
{
    pid_t oldest = 0;
    pids processes = {0};
    cgroup_processes(cgroup, PROCESSES_MAX, &processes);
    uint64_t earliest = UINT64_MAX;
    vector_foreach (pid, &processes) {
        uint64_t started = process_start_time(*pid);
        if (started < earliest) {
            earliest = started;
            oldest = *pid;
        }
    }
    free(processes.items);
    occupant_read(oldest, occupant);
}

void occupant_describe(const struct occupant *occupant, struct policy_request *request)
{
    const struct passwd *account = getpwuid(occupant->user.uid);
    bool has_home = account && account->pw_dir[0] == '/' && account->pw_dir[1];
    request->uid = occupant->user.uid;
    free(request->home);
    request->home = copy_text(has_home ? account->pw_dir : "/nonexistent");
    strings_clear(&request->environment);
    vector_push(&request->environment, format_text("HOME=%s", request->home));
}

void occupant_clear(struct occupant *occupant)
{
    user_clear(&occupant->user);
}
