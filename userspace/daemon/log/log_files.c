/* Appends to the files of the stored log, and rotates them. */
#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include "daemon/log/store.h"

#define LOCK_FILE ".lock"
#define FILE_FLAGS (O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW)

int log_files_open(struct log_files *files, struct error *error)
{
    bool missing = access(files->path, F_OK) < 0;
    int result = make_folders(files->path, 0755);
    if (result < 0)
        return fail_system(error, result, "cannot make %s", files->path);
    AUTO_CLOSE int folder = open(files->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || (missing && fchmod(folder, 0755) < 0))
        return fail_system(error, errno, "cannot open %s", files->path);
    /* Not a lock on the log itself, which any reader could take and keep. */
    int lock = openat(folder, LOCK_FILE, FILE_FLAGS | O_CREAT, 0600);
    if (lock < 0)
        return fail_system(error, errno, "cannot write in %s", files->path);
    close_descriptor(&files->directory);
    close_descriptor(&files->lock);
    files->directory = TAKE(folder, -1);
    files->lock = lock;
    return 0;
}

/* False once the folder or its lock has been removed, moved or mounted over. */
static bool is_in_place(const struct log_files *files)
{
    AUTO_FREE char *path = path_from(files->path, LOCK_FILE);
    struct stat named, held;
    return stat(path, &named) == 0 && fstat(files->lock, &held) == 0 && named.st_dev == held.st_dev &&
           named.st_ino == held.st_ino;
}

/* The user may read the file, but does not own it, so cannot change it. */
static bool set_readers(int fd, uid_t owner, gid_t readers)
{
    const uint32_t nobody = (uint32_t)ACL_UNDEFINED_ID;
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {
        {htole32(POSIX_ACL_XATTR_VERSION)},
        {
            {htole16(ACL_USER_OBJ), htole16(ACL_READ | ACL_WRITE), nobody},
            {htole16(ACL_USER), htole16(ACL_READ), htole32(owner)},
            {htole16(ACL_GROUP_OBJ), htole16(ACL_READ), nobody},
            {htole16(ACL_MASK), htole16(ACL_READ), nobody},
            {htole16(ACL_OTHER), 0, nobody},
        },
    };
    return fchown(fd, (uid_t)-1, readers) == 0 && fchmod(fd, 0640) == 0 &&
           fsetxattr(fd, "system.posix_acl_access", &acl, sizeof acl, 0) == 0;
}

static off_t last_line_end(int fd, off_t size)
{
    char block[512];
    while (size > 0) {
        off_t start = MAX(size - (off_t)sizeof block, 0);
        if (pread(fd, block, (size_t)(size - start), start) != size - start)
            return -1;
        const char *newline = memrchr(block, '\n', (size_t)(size - start));
        if (newline)
            return start + (newline - block) + 1;
        size = start;
    }
    return 0;
}

static int open_generation(const struct log_files *files, uid_t owner, int generation, struct log_end *end)
{
    struct stat status;
    AUTO_CLOSE int fd =
        openat(files->directory, log_name(owner, generation).text, FILE_FLAGS | O_CREAT, 0600);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    /* Where this fails, fewer can read the file, and that is no reason to stop recording. */
    if (!status.st_size)
        set_readers(fd, owner, files->readers);
    off_t size = last_line_end(fd, status.st_size);
    if (size < 0 || (size < status.st_size && ftruncate(fd, size) < 0))
        return -EIO;
    end->fd = TAKE(fd, -1);
    end->size = size;
    end->was_torn |= size < status.st_size;
    return 0;
}

size_t log_end_append(struct log_end *end, const char *lines, size_t length)
{
    ssize_t result = write(end->fd, lines, length);
    size_t written = result < 0 ? 0 : (size_t)result;
    const char *newline = memrchr(lines, '\n', written);
    size_t whole = newline ? (size_t)(newline - lines) + 1 : 0;
    end->size += (off_t)whole;
    if (whole < written && ftruncate(end->fd, end->size) < 0)
        end->was_torn = true;
    return whole;
}

/* Deletes a generation. Returns the count of its events, less those that it moved to `keep`, if given. */
static uint64_t expire(const struct log_files *files, uid_t owner, int generation, struct log_end *keep)
{
    struct log_name name = log_name(owner, generation);
    int fd = openat(files->directory, name.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    uint64_t expired = 0;
    for (ssize_t length; file && (length = getline(&line, &capacity, file)) > 0;)
        if (!keep || !line_is_rare(line, (size_t)length) || !log_end_append(keep, line, (size_t)length))
            expired += line_count(line, (size_t)length);
    unlinkat(files->directory, name.text, 0);
    return expired;
}

static void shift_generation(const struct log_files *files, uid_t owner, int generation)
{
    renameat(files->directory, log_name(owner, generation).text, files->directory,
             log_name(owner, generation + 1).text);
}

/* Ends the last whole generation, keeping its rare events and a count of the others. */
static void expire_oldest(const struct log_files *files, uid_t owner)
{
    const int oldest = LOG_WHOLE_GENERATIONS - 1;
    const int kept = LOG_WHOLE_GENERATIONS;
    struct stat status;
    if (fstatat(files->directory, log_name(owner, oldest).text, &status, 0) < 0)
        return;
    struct event event = event_lost("expire", 0, "rotated out of the stored log");
    event.severity = SEVERITY_INFO;
    event.time = (uint64_t)status.st_mtim.tv_sec * NANOSECONDS + (uint64_t)status.st_mtim.tv_nsec;

    if (fstatat(files->directory, log_name(owner, kept).text, &status, 0) == 0 &&
        status.st_size >= files->generation_bytes) {
        event.count += expire(files, owner, kept + 1, NULL);
        shift_generation(files, owner, kept);
    }
    struct log_end keep = {.fd = -1};
    open_generation(files, owner, kept, &keep);
    event.count += expire(files, owner, oldest, &keep);

    AUTO_BUFFER struct buffer line = {0};
    event_to_line(&event, &line);
    if (event.count)
        log_end_append(&keep, line.data, line.length);
    close_descriptor(&keep.fd);
}

int log_end_open(struct log_files *files, uid_t owner, bool may_rotate, struct log_end *end)
{
    *end = (struct log_end){.files = files, .fd = -1};
    if (!is_in_place(files))
        TRY(log_files_open(files, &(struct error){0}));
    if (TEMP_FAILURE_RETRY(flock(files->lock, LOCK_EX)) < 0)
        return -errno;
    TRY(open_generation(files, owner, 0, end));
    if (!may_rotate || end->size < files->generation_bytes)
        return 0;
    close_descriptor(&end->fd);
    expire_oldest(files, owner);
    for (int generation = LOG_WHOLE_GENERATIONS - 2; generation >= 0; generation--)
        shift_generation(files, owner, generation);
    return open_generation(files, owner, 0, end);
}

void log_end_close(struct log_end *end)
{
    close_descriptor(&end->fd);
    flock(end->files->lock, LOCK_UN);
}
