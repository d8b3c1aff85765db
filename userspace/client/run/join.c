#include "client/run/join.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "lib/base/fd_message.h"
#include "lib/base/user.h"
#include "lib/namespace/join_protocol.h"

struct inherited {
    int fd;
    char *device; /* its path, if it is one */
};
typedef VECTOR(struct inherited) inheritance;

static int connect_to_helper(int cgroup, int received[JOIN_DESCRIPTORS], struct error *error)
{
    AUTO_CLOSE int helper = helper_connect(cgroup, 0);
    struct join_reply reply = {0};
    int result =
        helper < 0 ? helper : fd_message_receive(helper, &reply, sizeof reply, received, JOIN_DESCRIPTORS);
    if (result < 0)
        return fail_system(error, result, "the sandbox's helper did not start");
    *error = reply.error;
    return reply.result < 0 ? reply.result : TAKE(helper, -1);
}

/* Through /proc/self/fd, a file of the host's tree could be opened afresh, for reading and writing alike. */
static int find_inherited_files(inheritance *files, struct error *error)
{
    AUTO_CLOSEDIR DIR *all = opendir("/proc/self/fd");
    if (!all)
        return fail_system(error, errno, "cannot list the open descriptors");
    int result = 0;
    for (const struct dirent *entry; (entry = readdir(all));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        if (entry->d_name[0] == '.' || fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode) || fcntl(fd, F_GETFL) & O_PATH)
            result = fail(error, EISDIR,
                          "descriptor %d is a folder or a bare path, which leads out of the sandbox", fd);
        else if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
            vector_push(files, (struct inherited){.fd = fd});
        else if (S_ISCHR(status.st_mode) && status.st_uid == getuid())
            vector_push(files, (struct inherited){fd, read_link(dirfd(all), entry->d_name) ?: copy_text("")});
    }
    return result;
}

static int serve_instead(int fd, int file_server)
{
    int access = fcntl(fd, F_GETFL) & O_ACCMODE;
    TRY(fd_message_send(file_server, "", 1, &fd, 1));
    AUTO_FREE char *path = format_text("/" INHERITED_PREFIX "%d", fd);
    AUTO_CLOSE int served = open(path, access | O_CLOEXEC);
    if (served >= 0 && access == O_RDONLY)
        lseek(served, lseek(fd, 0, SEEK_CUR), SEEK_SET);
    return served < 0 || dup2(served, fd) < 0 ? -errno : 0;
}

/* Its owner could change a device's mode through the host's mount, but not through the sandbox's. */
static int reopen_device(int fd, const char *path)
{
    AUTO_CLOSE int again = open(path, fcntl(fd, F_GETFL) | O_NOCTTY | O_CLOEXEC);
    struct stat old, new;
    if (again >= 0 && fstat(fd, &old) == 0 && fstat(again, &new) == 0 && old.st_dev == new.st_dev &&
        old.st_ino == new.st_ino)
        return dup2(again, fd) < 0 ? -errno : 0;
    /* A terminal from another container has no name here. */
    return isatty(fd) ? 0 : -EACCES;
}

static int move_in(const int received[JOIN_DESCRIPTORS], const inheritance *files, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_system(error, errno, "cannot tell the current directory");
    for (int which = JOIN_USERS; which <= JOIN_IPC; which++)
        if (setns(received[which], 0) < 0)
            return fail_system(error, errno, "cannot enter the sandbox's namespaces");
    if (chdir(directory) < 0)
        return fail_system(error, errno, "cannot enter %s in the sandbox", directory);
    vector_foreach (file, files) {
        int result = file->device ? reopen_device(file->fd, file->device)
                                  : serve_instead(file->fd, received[JOIN_INHERITED]);
        if (result < 0)
            return fail_system(error, result, "cannot pass descriptor %d into the sandbox", file->fd);
    }
    /* Entering a user namespace gave every capability in it. */
    int result = user_drop_capabilities();
    return result < 0 ? fail_system(error, result, "cannot drop capabilities in the sandbox") : 0;
}

/* The second flag has a signal leave a call alone once the system call server has begun on it. */
static int install_filter(int helper, int filter, struct error *error)
{
    struct sock_filter code[BPF_MAXINSNS];
    ssize_t size = pread(filter, code, sizeof code, 0);
    const struct sock_fprog program = {size / sizeof *code, code};
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                     SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    AUTO_CLOSE int listener =
        size < 0 ? -1 : (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (listener < 0)
        return fail_system(error, errno, "cannot install the seccomp filter");
    /* The helper reads the arguments of the first exec from this memory. */
    int result = prctl(PR_SET_DUMPABLE, 1) < 0 ? -errno : fd_message_send(helper, "", 1, &listener, 1);
    return result < 0 ? fail_system(error, result, "cannot hand the seccomp filter to the helper") : 0;
}

pid_t namespace_join(int cgroup, struct error *error)
{
    int received[JOIN_DESCRIPTORS] = {0};
    AUTO_CLOSE int helper = connect_to_helper(cgroup, received, error);
    TRY(helper);
    inheritance files = {0};
    int result = find_inherited_files(&files, error) ?: move_in(received, &files, error) ?: install_filter(helper, received[JOIN_FILTER], error);
    vector_foreach (file, &files)
        free(file->device);
    free(files.items);
    for (int which = 0; which < JOIN_DESCRIPTORS; which++)
        close_descriptor(&received[which]);
    TRY(result);
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PARENT, NULL, NULL, NULL, NULL);
    return pid < 0 ? fail_system(error, errno, "cannot start the command in its pid namespace") : pid;
}
