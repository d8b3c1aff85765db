/*
 * Where the kernel cannot use the real file, it keeps a second copy in pages of its own. A read asks first
 * whether those are still right. A shared mapping cannot ask, so it holds a lease: an outsider's open waits
 * until the pages are written back and dropped, and the mapping then waits until the outsider has closed the
 * file. If that takes too long, it fails.
 */
#include "fileserver/fuse/server.h"
#include "lib/base/clock.h"

#define OUTSIDER_MICROSECONDS (5 * MICROSECONDS)
/* After this long, the flush may be waiting for the very page that a request is to fill. */
#define FLUSH_MICROSECONDS 20000
#define NANOSECONDS_MAX 1000000000

struct mapping {
    struct node *node;
    int fd;
    int lease; /* its type */
    bool has_lease;
    enum {
        LEASED,
        FLUSHING,
        SHARED
    } state;
    uint64_t first_flush;
    uint64_t flush;
    bool refilled; /* during this flush */
};

static VECTOR(struct mapping) mappings;

static struct mapping *mapping_of(const struct node *node)
{
    vector_foreach (mapping, &mappings)
        if (mapping->node == node)
            return mapping;
    return NULL;
}

bool mappings_exist(const struct node *node)
{
    return mapping_of(node) != NULL;
}

bool mappings_are_waiting(const struct node *node)
{
    const struct mapping *mapping = mapping_of(node);
    return mapping && mapping->state != LEASED && mapping->lease == F_RDLCK;
}

/* A write through a mapping need not show in a file's times. Of another user's file, there is no telling. */
static bool has_writer(int fd)
{
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

void mappings_revalidate(const struct handle *reader, const struct statx *status, struct fuse_attr *reply)
{
    static uint32_t serial;
    if (mapping_of(reader->node) || (cache_keeps_content(reader->node, status) && !has_writer(reader->fd)))
        return;
    /* Any change of the time does it. Nobody sees this one, as an open file's attributes are not cached. */
    serial = serial % (NANOSECONDS_MAX - 1) + 1;
    reply->mtimensec = (reply->mtimensec + serial) % NANOSECONDS_MAX;
}

static bool has_writing_handle(const struct node *node)
{
    const struct handle *handle = node->handles;
    while (handle && !handle->writes)
        handle = handle->next;
    return handle != NULL;
}

/* A write lease is only for a file that is open once, so all handles come to share one open file. */
static int merge_handles(struct node *node)
{
    int common = locks_descriptor(node), any = node->handles->fd;
    for (struct handle *handle = node->handles; handle; handle = handle->next)
        if (common < 0 && access_of(handle->fd) == O_RDWR)
            common = handle->fd;
    AUTO_CLOSE int fd = common < 0 ? reopen(any, O_RDWR) : duplicate_descriptor(common);
    if (fd < 0 || access_of(fd) != O_RDWR)
        return -EAGAIN;
    for (struct handle *handle = node->handles; handle; handle = handle->next)
        dup3(fd, handle->fd, O_CLOEXEC);
    return TAKE(fd, -1);
}

static int take_lease(struct mapping *mapping)
{
    struct node *node = mapping->node;
    if (mapping->lease != F_WRLCK || mapping->fd < 0) {
        bool writes = has_writing_handle(node);
        close_descriptor(&mapping->fd);
        mapping->fd = writes ? merge_handles(node) : duplicate_descriptor(node->handles->fd);
        mapping->lease = writes ? F_WRLCK : F_RDLCK;
    }
    TRY(mapping->fd);
    mapping->has_lease = fcntl(mapping->fd, F_SETLEASE, mapping->lease) == 0;
    /* A network's filesystem gives no lease, and neither does a file of another user's. */
    if (!mapping->has_lease && errno != EINVAL && (errno != EACCES || mapping->lease == F_WRLCK))
        return -errno;
    /* An outsider that locks the file, as SQLite does, is then told that it is busy, and leaves. */
    return mapping->lease == F_WRLCK ? locks_reserve(node, mapping->fd) : 0;
}

static void start_flush(struct mapping *mapping)
{
    mapping->state = FLUSHING;
    mapping->refilled = false;
    mapping->flush = notifier_flush(mapping->node);
}

void mappings_end(struct node *node)
{
    struct mapping *mapping = mapping_of(node);
    if (!mapping)
        return;
    fcntl(mapping->fd, F_SETLEASE, F_UNLCK);
    close_descriptor(&mapping->fd);
    *mapping = mappings.items[--mappings.count];
}

int mappings_begin(struct node *node)
{
    if (node->backing || !node->handles || node->inherited || node->type != S_IFREG)
        return 0;
    for (struct handle *handle = node->handles; handle; handle = handle->next)
        if (!handle->uses_pages)
            return -ENODEV;
    if (mapping_of(node))
        return notifier_has_done(mapping_of(node)->first_flush) ? 0 : TRY_LATER;
    vector_push(&mappings, (struct mapping){.node = node, .fd = -1});
    struct mapping *mapping = &mappings.items[mappings.count - 1];
    if (take_lease(mapping) < 0) {
        mappings_end(node);
        return -ENODEV;
    }
    /* The kernel may have pages from before an outsider's last write. */
    struct statx status;
    if (read_status(mapping->fd, "", &status) == 0 && cache_keeps_content(node, &status))
        return 0;
    mapping->first_flush = notifier_flush(node);
    return TRY_LATER;
}

int mappings_reopen(struct node *node, int fd, int flags)
{
    struct mapping *mapping = mapping_of(node);
    int access = flags & O_ACCMODE;
    if (mapping && mapping->fd >= 0 && mapping->lease == F_WRLCK) {
        int needed = (access == O_WRONLY ? 0 : R_OK) | (access == O_RDONLY ? 0 : W_OK);
        return result_of(faccessat(fd, "", needed, AT_EMPTY_PATH | AT_EACCESS))
                   ?: duplicate_descriptor(mapping->fd);
    }
    if (mapping && access != O_RDONLY && mapping->state == LEASED) {
        fcntl(mapping->fd, F_SETLEASE, F_UNLCK);
        start_flush(mapping);
    }
    return reopen(fd, flags);
}

void mappings_add_handle(struct node *node)
{
    struct mapping *mapping = mapping_of(node);
    if (mapping && mapping->lease != F_WRLCK && has_writing_handle(node) && take_lease(mapping) == 0)
        mapping->state = LEASED;
}

int mappings_admit(const struct request *request)
{
    struct mapping *mapping = mapping_of(request->node);
    if (!mapping || mapping->state == LEASED)
        return 0;
    if (mapping->state == FLUSHING) {
        mapping->refilled |= request->waited >= FLUSH_MICROSECONDS;
        return request->waited >= FLUSH_MICROSECONDS ? 0 : TRY_LATER;
    }
    if (take_lease(mapping) < 0)
        return request->waited < OUTSIDER_MICROSECONDS ? TRY_LATER : -EIO;
    mapping->state = LEASED;
    return 0;
}

void mappings_check_leases(void)
{
    vector_foreach (mapping, &mappings)
        if (mapping->state == LEASED && mapping->has_lease &&
            fcntl(mapping->fd, F_GETLEASE) != mapping->lease)
            start_flush(mapping);
}

bool mappings_advance(void)
{
    bool flushing = false;
    vector_foreach (mapping, &mappings) {
        if (mapping->state == FLUSHING && notifier_has_done(mapping->flush) && mapping->refilled) {
            start_flush(mapping);
        } else if (mapping->state == FLUSHING && notifier_has_done(mapping->flush)) {
            mapping->state = SHARED;
            fcntl(mapping->fd, F_SETLEASE, F_UNLCK);
        }
        flushing |= mapping->state == FLUSHING;
    }
    return flushing;
}
