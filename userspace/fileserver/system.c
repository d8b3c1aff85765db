#include "fileserver/system.h"

#include <linux/openat2.h>

#include "hash.h"

#define SETTLING_SECONDS 2

uint64_t inode_number(uint64_t device, uint64_t inode)
{
    return device == helper_shared->root_device ? inode : inode ^ (hash_word(1, device) & 0xfff) << 40;
}

uint64_t status_digest(const struct statx *status)
{
    uint64_t digest = hash_word(file_time(status->stx_ctime), status->stx_size);
    digest = hash_word(digest, file_time(status->stx_mtime));
    return hash_word(digest, (uint64_t)status->stx_nlink << 32 | status->stx_mode) | 1;
}

bool status_is_settled(const struct statx *status)
{
    return time(NULL) - status->stx_ctime.tv_sec >= SETTLING_SECONDS;
}

bool may_read(int fd, const struct statx *status)
{
    return status->stx_uid == helper_shared->user ? status->stx_mode & S_IRUSR
                                                  : faccessat(fd, "", R_OK, AT_EMPTY_PATH | AT_EACCESS) == 0;
}

static int descriptor_or_error(long returned)
{
    return returned < 0 ? -errno : (int)returned;
}

int open_name(int folder, const char *name)
{
    return descriptor_or_error(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

static int open_part(int folder, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return descriptor_or_error(syscall(SYS_openat2, folder, path, &how, sizeof how));
}

int open_exactly(const char *path)
{
    AUTO_CLOSE int folder = AT_FDCWD;
    while (strnlen(path, PATH_MAX) == PATH_MAX) {
        const char *slash = memrchr(path, '/', PATH_MAX - 1);
        char part[PATH_MAX];
        if (!slash)
            return -ENAMETOOLONG;
        *(char *)mempcpy(part, path, slash + 1 - path) = '\0';
        int next = open_part(folder, part);
        TRY(next);
        close_descriptor(&folder);
        folder = next;
        path = slash + 1;
    }
    return open_part(folder, path);
}

int reopen(int fd, int flags)
{
    return descriptor_or_error(open(DESCRIPTOR_PATH(fd), flags | O_NONBLOCK | O_CLOEXEC));
}

int duplicate_descriptor(int fd)
{
    return descriptor_or_error(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

int run_in_thread(void *(*work)(void *context), void *context)
{
    /* Signals are for the main thread, whose wait they end. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? -code : -pthread_detach(thread);
}
