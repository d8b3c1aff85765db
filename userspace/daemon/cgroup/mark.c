#include "daemon/cgroup/mark.h"

#include <sys/xattr.h>

#include "lib/base/cgroup.h"

#define MARK "trusted.agentguard"

int mark_set(int cgroup)
{
    return fsetxattr(cgroup, MARK, "1", 1, 0) < 0 ? -errno : 0;
}

void mark_remove(int cgroup)
{
    fremovexattr(cgroup, MARK);
}

bool mark_covers(const char *path)
{
    if (!cgroup_mount())
        return false;
    AUTO_FREE char *folder = format_text("%s%s", cgroup_mount(), path);
    char *below_mount = folder + strlen(cgroup_mount());
    for (char *slash; (slash = strrchr(below_mount, '/')); *slash = '\0')
        if (getxattr(folder, MARK, NULL, 0) >= 0 || errno != ENODATA)
            return true;
    return false;
}
