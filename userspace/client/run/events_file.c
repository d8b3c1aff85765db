#include "client/run/events_file.h"

#include <linux/openat2.h>
#include <sys/fsuid.h>

#define APPENDING (O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC)
#define MODE 0600

static int open_path(const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = APPENDING | flags, .mode = MODE, .resolve = resolve};
    long fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    return fd < 0 ? -errno : (int)fd;
}

static bool names_descriptor(const char *path)
{
    return !strstr(path, "..") && (path_within(path, "/dev/fd") || path_within(path, "/proc/self/fd") ||
                                   strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0);
}

static int open_as(const char *path, const struct user *user)
{
    int gid = setfsgid(user->gid);
    int uid = setfsuid(user->uid);
    int fd = open_path(path, O_NOFOLLOW, 0);
    setfsuid(uid);
    setfsgid(gid);
    return fd == -EACCES && geteuid() == 0 ? open_path(path, 0, RESOLVE_NO_SYMLINKS) : fd;
}

int events_file_open(const char *path, const struct user *user, struct error *error)
{
    int fd = names_descriptor(path) ? open_path(path, 0, 0) : open_as(path, user);
    if (fd == -ELOOP)
        return fail(
            error, ELOOP,
            "--events %s leads through a symbolic link, which a sandbox could have made; give the real path",
            path);
    return fd < 0 ? fail_system(error, fd, "cannot open %s", path) : fd;
}
