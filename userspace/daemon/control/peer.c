#include "daemon/control/peer.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/pidfd.h>

#include "daemon/cgroup/mark.h"
#include "lib/base/cgroup.h"
#include "lib/base/process.h"

static int read_groups(int connection, struct user *user)
{
    socklen_t size = 0;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0)
        return 0;
    user->groups.items = allocate(size + 1, 1);
    if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, user->groups.items, &size) < 0)
        return -errno;
    user->groups.count = user->groups.capacity = size / sizeof(gid_t);
    return 0;
}

static bool is_administrator(pid_t pid)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, pid};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN) &&
           process_namespace(pid, "ns/user") == process_namespace(0, "ns/user");
}

int peer_identify(int connection, struct peer *peer, struct error *error)
{
    *peer = (struct peer){.pidfd = -1};
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return fail_system(error, errno, "cannot tell who is calling");
    peer->pid = credentials.pid;
    peer->user = (struct user){.uid = credentials.uid, .gid = credentials.gid};
    peer->pidfd = pidfd_open(peer->pid, 0);
    int result = peer->pidfd < 0 ? -errno : read_groups(connection, &peer->user);
    return result < 0 ? fail_system(error, result, "cannot tell who is calling") : peer_refresh(peer, error);
}

int peer_refresh(struct peer *peer, struct error *error)
{
    free(TAKE(peer->cgroup, NULL));
    int result = cgroup_of_process(peer->pid, &peer->cgroup);
    if (result < 0)
        return fail_system(error, result, "cannot find the caller's cgroup");
    peer->inside = mark_covers(peer->cgroup);
    peer->privileged = peer->user.uid == 0 && !peer->inside && is_administrator(peer->pid);
    return peer_check_alive(peer, error);
}

int peer_check_alive(const struct peer *peer, struct error *error)
{
    return pidfd_send_signal(peer->pidfd, 0, NULL, 0) < 0 ? fail(error, EPERM, "the caller is gone") : 0;
}

bool peer_in_group(const struct peer *peer, const char *group)
{
    const struct group *found = getgrnam(group);
    if (!found)
        return false;
    vector_foreach (gid, &peer->user.groups)
        if (*gid == found->gr_gid)
            return true;
    return peer->user.gid == found->gr_gid;
}

void peer_clear(struct peer *peer)
{
    close_descriptor(&peer->pidfd);
    user_clear(&peer->user);
    free(TAKE(peer->cgroup, NULL));
}
