/*
 * The two things that the file server needs CAP_SYS_ADMIN for. A process of its own does them, as the user
 * and with no other capability. It takes a descriptor or a number, and parses nothing.
 */
#include <linux/capability.h>
#include <sys/mount.h>

#include "lib/base/fd_message.h"
#include "lib/namespace/fuse_protocol.h"
#include "namespace_setup/setup.h"

/* The kernel opens a backing file in any mode with no check, so the user must have every right to it. */
static int add_backing(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 ||
        (status.st_uid != user.uid && faccessat(fd, "", R_OK | W_OK, AT_EMPTY_PATH | AT_EACCESS) < 0))
        return -errno;
    int backing =
        ioctl(HELPER_SECOND_DEVICE, FUSE_DEV_IOC_BACKING_OPEN, &(struct fuse_backing_map){.fd = fd});
    return backing < 0 ? -errno : backing;
}

/* A remount drops unused names. It first writes pages back, through a server that may be waiting for us. */
static void forget_names(void)
{
    if (fork() == 0)
        _exit(fsconfig(fspick(HELPER_TREE, "", FSPICK_EMPTY_PATH), FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) <
              0);
}

static _Noreturn void serve(int channel)
{
    close_all_but((int[]){channel, HELPER_SECOND_DEVICE, HELPER_TREE}, 3);
    signal(SIGCHLD, SIG_IGN);
    if (user_become_keeping(&user, CAP_SYS_ADMIN) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        _exit(EXIT_FAILURE);
    for (;;) {
        int order;
        AUTO_CLOSE int fd = -1;
        if (fd_message_receive(channel, &order, sizeof order, &fd, 1) < 0)
            _exit(EXIT_SUCCESS);
        if (order == PRIVILEGED_ADD_BACKING)
            (void)!write(channel, &(int){add_backing(fd)}, sizeof(int));
        else if (order == PRIVILEGED_FORGET_NAMES)
            forget_names();
        else
            ioctl(HELPER_SECOND_DEVICE, FUSE_DEV_IOC_BACKING_CLOSE, &order);
    }
}

void privileged_start(int channel)
{
    pid_t child = channel < 0 ? -1 : fork();
    require(child >= 0, "cannot start the file server");
    if (child == 0)
        serve(channel);
    close(channel);
}
