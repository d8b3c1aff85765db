#include "daemon/auto_attach/cgroup_freeze.h"

#include <sys/xattr.h>

#include "lib/base/cgroup.h"

#define HELD "trusted.agentguard.held"
#define FROZEN "trusted.agentguard.frozen"
#define HELD_MAX 4096

void unconfined_note_held(const char *cgroup)
{
    AUTO_CLOSE int fd = cgroup_open(cgroup, NO_ERROR);
    fsetxattr(fd, HELD, "1", 1, 0);
}

bool unconfined_is_held(const char *cgroup)
{
    AUTO_CLOSE int fd = cgroup_open(cgroup, NO_ERROR);
    return fgetxattr(fd, HELD, NULL, 0) >= 0;
}

int unconfined_freeze(const char *cgroup)
{
    AUTO_CLOSE int fd = cgroup_open(cgroup, NO_ERROR);
    bool first = fsetxattr(fd, FROZEN, "1", 1, XATTR_CREATE) == 0;
    int result = fd < 0 ? fd : cgroup_write(fd, "cgroup.freeze", "1");
    if (result < 0 && first)
        fremovexattr(fd, FROZEN);
    return result < 0 ? result : first;
}

void unconfined_thaw(const char *cgroup)
{
    AUTO_CLOSE int fd = cgroup_open(cgroup, NO_ERROR);
    if (fgetxattr(fd, FROZEN, NULL, 0) >= 0 && cgroup_write(fd, "cgroup.freeze", "0") == 0)
        fremovexattr(fd, FROZEN);
}

void unconfined_continue(const char *cgroup)
{
    AUTO_VECTOR pids held = {0};
    cgroup_processes(cgroup, HELD_MAX, &held);
    vector_foreach (pid, &held)
        kill(*pid, SIGCONT);
    AUTO_CLOSE int fd = cgroup_open(cgroup, NO_ERROR);
    fremovexattr(fd, HELD);
}
