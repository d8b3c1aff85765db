#include "client/run/join.h"

#include <linux/capability.h>

#include "fileserver/calls/filter.h"
#include "lib/base/fd_message.h"
#include "lib/base/user.h"
#include "lib/namespace/join_protocol.h"

struct inherited {
    int fd;
    char *device; /* its path, if it is one */
};
typedef VECTOR(struct inherited) inheritance;

static int knock(int cgroup, struct filter_options *filter, int received[JOIN_DESCRIPTORS],
                 struct error *error)
{
    AUTO_CLOSE int join = helper_connect(cgroup, 0);
    struct welcome welcome = {0};
    int result =
        join < 0 ? join : fd_message_receive(join, &welcome, sizeof welcome, received, JOIN_DESCRIPTORS);
    if (result < 0)
        return fail_system(error, result, "the sandbox's helper did not start");
    *error = welcome.error;
    *filter = welcome.filter;
    return welcome.result < 0 ? welcome.result : TAKE(join, -1);
}

/* Through /proc/self/fd, a file of the host's tree could be opened afresh, for reading and writing alike. */
static int find_inherited_files(inheritance *files, struct error *error)
{
    DIR *all = opendir("/proc/self/fd");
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
    closedir(all);
    return result;
}

static int serve_instead(int fd, int inbox)
{
    int access = fcntl(fd, F_GETFL) & O_ACCMODE;
    TRY(fd_message_send(inbox, "", 1, &fd, 1));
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
                                  : serve_instead(file->fd, received[JOIN_INBOX]);
        if (result < 0)
            return fail_system(error, result, "cannot pass descriptor %d into the sandbox", file->fd);
    }
    /* Entering a user namespace gave every capability in it. */
    int result = user_drop_capabilities();
    return result < 0 ? fail_system(error, result, "cannot drop capabilities in the sandbox") : 0;
}

static int hand_over_calls(int join, struct filter_options filter, struct error *error)
{
    AUTO_CLOSE int listener = filter_install(filter, error);
    if (listener < 0)
        return listener;
    /* The helper reads the arguments of the first exec from this memory. */
    int result = prctl(PR_SET_DUMPABLE, 1) < 0 ? -errno : fd_message_send(join, "", 1, &listener, 1);
    return result < 0 ? fail_system(error, result, "cannot hand the seccomp filter to the helper") : 0;
}

pid_t namespace_join(int cgroup, struct error *error)
{
    int received[JOIN_DESCRIPTORS] = {0};
    struct filter_options filter = {0};
    AUTO_CLOSE int join = knock(cgroup, &filter, received, error);
    if (join < 0)
        return join;
    inheritance files = {0};
    int result = find_inherited_files(&files, error);
    if (result == 0)
        result = move_in(received, &files, error);
    if (result == 0)
        result = hand_over_calls(join, filter, error);
    vector_foreach (file, &files)
        free(file->device);
    free(files.items);
    for (int which = 0; which < JOIN_DESCRIPTORS; which++)
        close_descriptor(&received[which]);
    if (result < 0)
        return result;
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PARENT, NULL, NULL, NULL, NULL);
    return pid < 0 ? fail_system(error, errno, "cannot start the command in its pid namespace") : pid;
}
