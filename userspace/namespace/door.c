#include "namespace/door.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cgroup.h"

int door_connect(int cgroup, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, DOOR_FORMAT, cgroup_id(cgroup));
    AUTO_CLOSE int door = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    return door < 0 || connect(door, (struct sockaddr *)&address, sizeof address) < 0 ? -errno
                                                                                      : TAKE(door, -1);
}

int door_end_sandbox(int cgroup)
{
    AUTO_CLOSE int helper = door_connect(cgroup, SOCK_NONBLOCK);
    if (helper >= 0)
        poll(&(struct pollfd){.fd = helper}, 1, ENDING_MILLISECONDS);
    return cgroup_kill(cgroup);
}
