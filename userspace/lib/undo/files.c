#include "lib/undo/files.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#define COPY_BYTES (8 << 20)
#define COMPARE_BYTES (64 << 10)

int64_t wall_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

/* Returns the mode to give back, or -1. */
static int unlock(int file, mode_t needed)
{
    struct stat status;
    return fstat(file, &status) < 0 || chmod(DESCRIPTOR_PATH(file), status.st_mode | needed) < 0
               ? -1
               : (int)(status.st_mode & ALLPERMS);
}

static void lock_again(int file, int mode)
{
    if (mode >= 0)
        chmod(DESCRIPTOR_PATH(file), mode);
}

static int enter(struct location *location, int folder, mode_t needed)
{
    struct stat status = {0};
    int failure = folder < 0 || fstat(folder, &status) < 0 ? errno : 0;
    location_close(location);
    location->folder = folder;
    if (failure)
        return failure == ELOOP || failure == ENOTDIR ? -ENOENT : -failure;
    location->device = status.st_dev;
    if ((status.st_mode & needed) != needed)
        location->locked_mode = unlock(folder, needed);
    return 0;
}

static int enter_name_by_name(struct location *location, char *rest, mode_t needed)
{
    TRY(enter(location, open("/", O_PATH | O_CLOEXEC), 0));
    for (char *name; (name = strsep(&rest, "/"));)
        if (*name)
            TRY(enter(location, openat(location->folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                      rest ? S_IXUSR : needed));
    return 0;
}

int location_open(struct location *location, const char *path, mode_t needed)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *folder = copy_start(path, MAX(slash - path, 1));
    location_close(location);
    struct open_how how = {O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    int result =
        enter(location, (int)syscall(SYS_openat2, AT_FDCWD, folder, &how, sizeof how), needed | S_IXUSR);
    location->path = path;
    location->name = slash + 1;
    location->plain = result == 0 && slash - path < PATH_MAX - NAME_MAX - 2;
    return result == -EACCES || result == -ENAMETOOLONG
               ? enter_name_by_name(location, folder, needed | S_IXUSR)
               : result;
}

void location_close(struct location *location)
{
    lock_again(location->folder, TAKE(location->locked_mode, -1));
    close_descriptor(&location->folder);
}

struct file_status status_from_stat(const struct stat *found, uint64_t device)
{
    return (struct file_status){device,
                                found->st_ino,
                                found->st_size,
                                found->st_mtim.tv_sec * (uint64_t)NANOSECONDS_PER_SECOND +
                                    found->st_mtim.tv_nsec,
                                found->st_ctim.tv_sec * NANOSECONDS_PER_SECOND + found->st_ctim.tv_nsec,
                                found->st_mode,
                                found->st_nlink,
                                found->st_uid,
                                found->st_gid,
                                MIN(found->st_size, found->st_blocks * S_BLKSIZE)};
}

int location_status(const struct location *location, struct file_status *status)
{
    struct stat found;
    *status = (struct file_status){0};
    if (fstatat(location->folder, location->name, &found, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    *status = status_from_stat(&found, location->device);
    return 0;
}

bool location_is_on(const struct location *location, long filesystem)
{
    struct statfs status;
    return fstatfs(location->folder, &status) == 0 && status.f_type == filesystem;
}

bool location_copy_up(const struct location *location, struct file_status *status)
{
    if (!location_is_on(location, OVERLAYFS_SUPER_MAGIC))
        return false;
    /* The second call needs no ownership, but would drop a set-user-ID bit. */
    const struct timespec as_if_read[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
    if (utimensat(location->folder, location->name, as_if_read, AT_SYMLINK_NOFOLLOW) < 0)
        (void)!fchownat(location->folder, location->name, -1, -1, AT_SYMLINK_NOFOLLOW);
    return location_status(location, status) == 0 && status->mode;
}

int location_open_file(const struct location *location, int flags)
{
    flags |= O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int fd = openat(location->folder, location->name, flags | O_NOFOLLOW);
    if (fd >= 0 || errno != EACCES)
        return fd < 0 ? -errno : fd;
    AUTO_CLOSE int file = openat(location->folder, location->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int mode = unlock(file, S_IRUSR | S_IWUSR);
    fd = open(DESCRIPTOR_PATH(file), flags);
    int result = fd < 0 ? -errno : fd;
    lock_again(file, mode);
    return result;
}

int location_list(const struct location *location, int (*step)(void *context, const struct dirent *entry),
                  void *context)
{
    int fd = location_open_file(location, O_RDONLY | O_DIRECTORY);
    TRY(fd);
    AUTO_CLOSEDIR DIR *listing = fdopendir(fd);
    if (!listing)
        return -EIO;
    int result = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(listing));) {
        struct stat status;
        if (entry->d_type == DT_UNKNOWN && fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            entry->d_type = IFTODT(status.st_mode);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            result = step(context, entry);
    }
    return result;
}

struct walk {
    int (*step)(void *context, const char *path, const struct dirent *entry);
    void *context;
    const char *folder;
    struct buffer path;
    strings waiting;
};

static int walk_entry(void *context, const struct dirent *entry)
{
    struct walk *walk = context;
    buffer_cut(&walk->path, 0);
    buffer_add_text(&walk->path, walk->folder);
    buffer_add_text(&walk->path, "/");
    buffer_add_text(&walk->path, entry->d_name);
    int result = walk->step(walk->context, walk->path.data, entry);
    if (result == 0 && entry->d_type == DT_DIR)
        vector_push(&walk->waiting, copy_text(walk->path.data));
    return result == WALK_PAST ? 0 : result;
}

int walk_tree(const char *path, int (*step)(void *context, const char *path, const struct dirent *entry),
              void *context)
{
    struct walk walk = {.step = step, context};
    vector_push(&walk.waiting, copy_text(path));
    int result = 0;
    while (result == 0 && walk.waiting.count) {
        AUTO_FREE char *folder = walk.waiting.items[--walk.waiting.count];
        AUTO_LOCATION struct location location = NO_LOCATION;
        walk.folder = folder;
        result = location_open(&location, folder, 0) ?: location_list(&location, walk_entry, &walk);
        /* What the user cannot list, no sandbox of theirs can. */
        if (result == -ENOENT || result == -ENOTDIR || result == -EACCES)
            result = 0;
    }
    buffer_free(&walk.path);
    strings_clear(&walk.waiting);
    return result;
}

/* For the calls that take no folder. */
static char *path_to(const struct location *location)
{
    return location->plain ? copy_text(location->path)
                           : format_text("%s/%s", DESCRIPTOR_PATH(location->folder), location->name);
}

static struct buffer list_attributes(const char *path)
{
    struct buffer names = {0};
    ssize_t size = llistxattr(path, NULL, 0);
    if (size > 0 && (size = llistxattr(path, buffer_room(&names, XATTR_LIST_MAX), XATTR_LIST_MAX)) > 0)
        buffer_cut(&names, size);
    return names;
}

void attributes_read(const struct location *location, struct buffer *attributes)
{
    AUTO_FREE char *path = path_to(location);
    AUTO_BUFFER struct buffer names = list_attributes(path);
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1) {
        static char value[XATTR_SIZE_MAX];
        const char *name = names.data + at;
        int32_t size = (int32_t)lgetxattr(path, name, value, sizeof value);
        if (size < 0 && errno == EACCES) {
            AUTO_CLOSE int file = openat(location->folder, location->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
            int mode = unlock(file, S_IRUSR);
            size = (int32_t)lgetxattr(path, name, value, sizeof value);
            lock_again(file, mode);
        }
        if (size < 0)
            continue;
        buffer_add(attributes, name, strlen(name) + 1);
        buffer_add(attributes, &size, sizeof size);
        buffer_add(attributes, value, size);
    }
}

void attributes_write(const struct location *location, struct blob attributes)
{
    AUTO_FREE char *path = path_to(location);
    AUTO_BUFFER struct buffer names = list_attributes(path);
    /* Without the right to write, an owner cannot change them. The caller sets the mode afterwards. */
    if (names.length || attributes.size)
        (void)!fchmodat(location->folder, location->name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
        lremovexattr(path, names.data + at);
    for (size_t at = 0; at < attributes.size;) {
        const char *name = (const char *)attributes.data + at;
        uint32_t size;
        at += strnlen(name, attributes.size - at) + 1 + sizeof size;
        if (at > attributes.size)
            break;
        const char *value = (const char *)attributes.data + at;
        memcpy(&size, value - sizeof size, sizeof size);
        if ((at += size) <= attributes.size)
            lsetxattr(path, name, value, size, 0);
    }
}

int status_write(const struct location *location, const struct file_status *status)
{
    struct file_status now;
    TRY(location_status(location, &now));
    if (now.owner != status->owner || now.group != status->group)
        (void)!fchownat(location->folder, location->name, -1, status->group, AT_SYMLINK_NOFOLLOW);
    if (!S_ISLNK(now.mode) && (now.mode != status->mode || status->mode & (S_ISUID | S_ISGID)) &&
        fchmodat(location->folder, location->name, status->mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    int64_t rest =
        (status->modified % NANOSECONDS_PER_SECOND + NANOSECONDS_PER_SECOND) % NANOSECONDS_PER_SECOND;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {(status->modified - rest) / NANOSECONDS_PER_SECOND, rest}};
    if (!S_ISDIR(now.mode) && now.modified != status->modified)
        utimensat(location->folder, location->name, times, AT_SYMLINK_NOFOLLOW);
    return 0;
}

int content_copy(int from, int to)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    off_t size = lseek(from, 0, SEEK_END);
    for (off_t at = 0; at < size && (at = lseek(from, at, SEEK_DATA)) >= 0;) {
        off_t end = lseek(from, at, SEEK_HOLE);
        ssize_t sent = lseek(to, at, SEEK_SET) < 0 ? -1 : sendfile(to, from, &at, MIN(end - at, COPY_BYTES));
        if (sent < 0)
            return -errno;
        if (sent == 0)
            break;
    }
    return ftruncate(to, size) < 0 ? -errno : 0;
}

static int copy_without_attributes(const struct location *from, mode_t mode, const struct location *to)
{
    if (S_ISLNK(mode)) {
        AUTO_FREE char *text = read_link(from->folder, from->name);
        return !text || symlinkat(text, to->folder, to->name) < 0 ? -errno : 0;
    }
    if (!S_ISREG(mode))
        return mknodat(to->folder, to->name, mode, 0) < 0 ? -errno : 0;
    AUTO_CLOSE int source = location_open_file(from, O_RDONLY);
    TRY(source);
    AUTO_CLOSE int copy =
        openat(to->folder, to->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE_OF_DRAFT);
    return copy < 0 ? -errno : content_copy(source, copy);
}

int file_copy(const struct location *from, const struct file_status *status, const struct location *to)
{
    AUTO_BUFFER struct buffer attributes = {0};
    int result = copy_without_attributes(from, status->mode, to);
    if (result == 0) {
        attributes_read(from, &attributes);
        attributes_write(to, (struct blob){attributes.data, attributes.length});
        result = status_write(to, status);
    }
    if (result < 0 && result != -EEXIST)
        unlinkat(to->folder, to->name, 0);
    return result;
}

int file_rewrite(const struct location *from, const struct location *to)
{
    AUTO_CLOSE int source = location_open_file(from, O_RDONLY);
    TRY(source);
    AUTO_CLOSE int file = location_open_file(to, O_WRONLY | O_TRUNC);
    TRY(file);
    return content_copy(source, file) ?: fsync(file) < 0 ? -errno : 0;
}

bool contents_are_equal(int first, int second)
{
    static char bytes[2][COMPARE_BYTES];
    for (off_t at = 0;; at += COMPARE_BYTES) {
        ssize_t size = pread(first, bytes[0], COMPARE_BYTES, at);
        if (size < 0 || pread(second, bytes[1], COMPARE_BYTES, at) != size ||
            memcmp(bytes[0], bytes[1], size) != 0)
            return false;
        if (size < COMPARE_BYTES)
            return true;
    }
}

bool files_are_equal(const struct location *one, const struct location *other, mode_t mode)
{
    if (S_ISLNK(mode)) {
        AUTO_FREE char *first = read_link(one->folder, one->name),
                       *second = read_link(other->folder, other->name);
        return first && second && strcmp(first, second) == 0;
    }
    if (!S_ISREG(mode))
        return true;
    AUTO_CLOSE int first = location_open_file(one, O_RDONLY), second = location_open_file(other, O_RDONLY);
    return contents_are_equal(first, second);
}

int64_t birth_of(int folder, const char *path)
{
    struct statx status;
    if (statx(folder, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &status) < 0)
        return errno == ENOENT ? INT64_MAX : 0;
    struct statx_timestamp born = status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
    return born.tv_sec * NANOSECONDS_PER_SECOND + born.tv_nsec;
}

bool location_is_in_use(const struct location *location)
{
    AUTO_CLOSE int fd =
        openat(location->folder, location->name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    /* The signal for an open that comes meanwhile is one that does nothing. */
    return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) < 0 &&
           errno == EAGAIN;
}
