#include "namespace_setup/privileged.h"

#include <linux/capability.h>
#include <sys/mount.h>

#include "fileserver/fuse/device.h"
#include "lib/base/fd_message.h"

/* Any other order is the number of a backing file to remove. */
enum {
    ORDER_ADD = 0,
    ORDER_PRUNE = -1,
};

static int connection = -1;

/* The kernel opens a backing file in any mode with no check, so the user must have every right to it. */
static int add_backing(int device, int fd, uid_t user)
{
    struct stat status;
    if (fstat(fd, &status) < 0 ||
        (status.st_uid != user && faccessat(fd, "", R_OK | W_OK, AT_EMPTY_PATH | AT_EACCESS) < 0))
        return -errno;
    int backing = ioctl(device, FUSE_DEV_IOC_BACKING_OPEN, &(struct fuse_backing_map){.fd = fd});
    return backing < 0 ? -errno : backing;
}

/* A remount drops unused names. It first writes pages back, through a server that may be waiting for us. */
static void prune(int tree)
{
    if (fork() != 0)
        return;
    int context = fspick(tree, "", FSPICK_EMPTY_PATH);
    _exit(fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0);
}

void privileged_run(const struct user *user, int channel, int device, int tree)
{
    signal(SIGCHLD, SIG_IGN);
    if (user_become_keeping(user, CAP_SYS_ADMIN) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        _exit(EXIT_FAILURE);
    for (;;) {
        int order;
        AUTO_CLOSE int fd = -1;
        if (fd_message_receive(channel, &order, sizeof order, &fd, 1) < 0)
            _exit(EXIT_SUCCESS);
        if (order == ORDER_ADD)
            (void)!write(channel, &(int){add_backing(device, fd, user->uid)}, sizeof(int));
        else if (order == ORDER_PRUNE)
            prune(tree);
        else
            ioctl(device, FUSE_DEV_IOC_BACKING_CLOSE, &order);
    }
}

void privileged_connect(int channel)
{
    connection = channel;
}

int privileged_add_backing(int fd)
{
    int backing;
    TRY(fd_message_send(connection, &(int){ORDER_ADD}, sizeof(int), &fd, 1));
    return TEMP_FAILURE_RETRY(read(connection, &backing, sizeof backing)) == sizeof backing ? backing : -EIO;
}

void privileged_remove_backing(int backing)
{
    fd_message_send(connection, &backing, sizeof backing, NULL, 0);
}

void privileged_prune(void)
{
    fd_message_send(connection, &(int){ORDER_PRUNE}, sizeof(int), NULL, 0);
}
