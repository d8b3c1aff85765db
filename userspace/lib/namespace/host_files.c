#include "lib/namespace/host_files.h"

#include <linux/openat2.h>
#include <sys/sysmacros.h>

#include "hash.h"
#include "lib/events/event.h"
#include "lib/namespace/helper.h"

#define SETTLING_SECONDS 2

int read_status(int fd, const char *name, struct statx *status)
{
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
    return statx(fd, name, flags, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, status) < 0 ? -errno : 0;
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

struct identity identity_of(const struct statx *status)
{
    return (struct identity){
        .device = makedev(status->stx_dev_major, status->stx_dev_minor),
        .inode = status->stx_ino,
        .mount = status->stx_mnt_id,
        .birth = status->stx_mask & STATX_BTIME ? nanoseconds(status->stx_btime) : 0,
    };
}

uint64_t inode_number(uint64_t device, uint64_t inode)
{
    return device == helper_shared->root_device ? inode : inode ^ (hash_word(1, device) & 0xfff) << 40;
}

uint64_t status_digest(const struct statx *status)
{
    uint64_t digest = hash_word(nanoseconds(status->stx_ctime), status->stx_size);
    digest = hash_word(digest, nanoseconds(status->stx_mtime));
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

static int open_part(int folder, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    return fd < 0 ? -errno : fd;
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
        if (next < 0)
            return next;
        close_descriptor(&folder);
        folder = next;
        path = slash + 1;
    }
    return open_part(folder, path);
}

int reopen(int fd, int flags)
{
    int again = open(DESCRIPTOR_PATH(fd), flags | O_NONBLOCK | O_CLOEXEC);
    return again < 0 ? -errno : again;
}

int duplicate_descriptor(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? -errno : copy;
}

void close_all_but(const int *kept, size_t count)
{
    for (unsigned from = 0, next = 0; next != UINT_MAX; from = next + 1) {
        next = UINT_MAX;
        for (size_t i = 0; i < count; i++)
            if ((unsigned)kept[i] >= from && (unsigned)kept[i] < next)
                next = kept[i];
        if (next > from)
            close_range(from, next - 1, 0);
    }
}
