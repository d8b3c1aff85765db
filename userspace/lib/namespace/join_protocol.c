#include "lib/namespace/join_protocol.h"

#include "lib/base/cgroup.h"

int helper_connect(int cgroup, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, HELPER_SOCKET_FORMAT, cgroup_id(cgroup));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : TAKE(fd, -1);
}

int helper_end_sandbox(int cgroup)
{
    AUTO_CLOSE int helper = helper_connect(cgroup, SOCK_NONBLOCK);
    if (helper >= 0)
        poll(&(struct pollfd){.fd = helper}, 1, ENDING_MILLISECONDS);
    return cgroup_kill(cgroup);
}
