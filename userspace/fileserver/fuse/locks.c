/*
 * File locks. A table settles them among the sandbox's processes, and their union is held on the real file,
 * so that they hold against the user's own tools and other sandboxes.
 */
#include "fileserver/fuse/server.h"

#define LAST_BYTE INT64_MAX
#define RANGE(type, start, end) ((struct fuse_file_lock){start, end, type, 0})

/* The two kinds take no notice of each other. */
enum lock_kind {
    LOCK_KIND_RANGE,
    LOCK_KIND_FLOCK,
    LOCK_KINDS,
};

struct lock {
    struct fuse_file_lock range; /* `end` is its last byte */
    uint64_t owner;
    const struct handle *handle;
    enum lock_kind kind;
};

struct locks {
    VECTOR(struct lock) held;
    int fds[LOCK_KINDS];
    bool reserved;
};

static bool released;

bool locks_were_released(void)
{
    return TAKE(released, false);
}

static struct flock host_range(struct fuse_file_lock range)
{
    off_t length = range.end == LAST_BYTE ? 0 : (off_t)(range.end - range.start + 1);
    return (struct flock){.l_type = (short)range.type, .l_start = (off_t)range.start, .l_len = length};
}

static int lock_real_file(const struct locks *locks, enum lock_kind kind, struct fuse_file_lock range)
{
    static const int FLOCK_TYPES[] = {[F_RDLCK] = LOCK_SH, [F_WRLCK] = LOCK_EX, [F_UNLCK] = LOCK_UN};
    if (kind == LOCK_KIND_FLOCK)
        return result_of(flock(locks->fds[kind], FLOCK_TYPES[range.type] | LOCK_NB));
    struct flock wanted = host_range(range);
    return locks->reserved ? 0 : result_of(fcntl(locks->fds[kind], F_OFD_SETLK, &wanted));
}

static bool overlap(const struct lock *a, const struct lock *b)
{
    return a->kind == b->kind && a->range.start <= b->range.end && b->range.start <= a->range.end;
}

static const struct lock *find_conflict(const struct locks *locks, const struct lock *wanted)
{
    vector_foreach (lock, &locks->held)
        if (lock->owner != wanted->owner && overlap(lock, wanted) &&
            (lock->range.type == F_WRLCK || wanted->range.type == F_WRLCK))
            return lock;
    return NULL;
}

/* Takes a range out of its owner's locks. */
static void cut(struct locks *locks, const struct lock *hole)
{
    for (size_t i = locks->held.count; i-- > 0;) {
        struct lock lock = locks->held.items[i];
        if (lock.owner != hole->owner || !overlap(&lock, hole))
            continue;
        locks->held.items[i] = locks->held.items[--locks->held.count];
        released = true;
        struct lock before = lock, after = lock;
        before.range.end = hole->range.start - 1;
        after.range.start = hole->range.end + 1;
        if (lock.range.start < hole->range.start)
            vector_push(&locks->held, before);
        if (lock.range.end > hole->range.end)
            vector_push(&locks->held, after);
    }
}

/* On the real file, only those parts of the range are unlocked that nobody inside holds. */
static void unlock(struct locks *locks, struct lock rest)
{
    cut(locks, &rest);
    while (locks->fds[rest.kind] >= 0 && rest.range.start <= rest.range.end) {
        const struct lock *first = NULL;
        vector_foreach (lock, &locks->held)
            if (overlap(lock, &rest) && (!first || lock->range.start < first->range.start))
                first = lock;
        uint64_t gap_end = first ? first->range.start - 1 : rest.range.end;
        if (!first || first->range.start > rest.range.start)
            lock_real_file(locks, rest.kind, RANGE(F_UNLCK, rest.range.start, gap_end));
        rest.range.start = (first ? first->range.end : rest.range.end) + 1;
    }
}

static struct locks *locks_of(struct node *node)
{
    if (!node->locks) {
        node->locks = allocate(1, sizeof *node->locks);
        *node->locks = (struct locks){.fds = {-1, -1}};
    }
    return node->locks;
}

static void free_if_unused(struct node *node)
{
    struct locks *locks = node->locks;
    if (locks->reserved && !node->handles) {
        locks->reserved = false;
        lock_real_file(locks, LOCK_KIND_RANGE, RANGE(F_UNLCK, 0, LAST_BYTE));
    }
    if (locks->held.count || locks->reserved)
        return;
    for (int kind = 0; kind < LOCK_KINDS; kind++)
        close_descriptor(&locks->fds[kind]);
    free(locks->held.items);
    free(TAKE(node->locks, NULL));
}

/* A range lock needs a descriptor that is open for its kind of access. Only shared locks ever move. */
static int choose_descriptor(struct locks *locks, const struct lock *wanted)
{
    int old = locks->fds[wanted->kind], own = wanted->handle->fd;
    bool ranges = wanted->kind == LOCK_KIND_RANGE;
    if (old >= 0 && (!ranges || wanted->range.type == F_RDLCK || access_of(old) != O_RDONLY))
        return 0;
    int fd = ranges && access_of(own) == O_WRONLY && !wanted->handle->stream ? reopen(own, O_RDWR) : -1;
    fd = fd < 0 ? duplicate_descriptor(own) : fd;
    if (fd < 0)
        return -ENOLCK;
    locks->fds[wanted->kind] = fd;
    if (old < 0)
        return 0;
    vector_foreach (lock, &locks->held)
        if (lock->kind == LOCK_KIND_RANGE)
            lock_real_file(locks, lock->kind, RANGE(F_RDLCK, lock->range.start, lock->range.end));
    fcntl(old, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(old);
    return 0;
}

static int take(struct locks *locks, const struct lock *wanted)
{
    int result = find_conflict(locks, wanted) ? -EAGAIN : choose_descriptor(locks, wanted);
    result = result ?: lock_real_file(locks, wanted->kind, wanted->range);
    if (result == 0) {
        cut(locks, wanted);
        vector_push(&locks->held, *wanted);
    } else if (wanted->kind == LOCK_KIND_FLOCK) {
        /* As in the kernel, a failed change of a flock's type loses the lock. */
        unlock(locks, *wanted);
    }
    return result;
}

static struct lock lock_in(const struct request *request)
{
    const struct fuse_lk_in *wanted = request->body;
    return (struct lock){wanted->lk, wanted->owner, handle_of(wanted->fh),
                         wanted->lk_flags & FUSE_LK_FLOCK ? LOCK_KIND_FLOCK : LOCK_KIND_RANGE};
}

int serve_set_lock(const struct request *request)
{
    const struct lock wanted = lock_in(request);
    int result = 0;
    if (wanted.range.type == F_UNLCK)
        unlock(locks_of(request->node), wanted);
    else
        result = take(locks_of(request->node), &wanted);
    free_if_unused(request->node);
    return result == -EAGAIN && request->header->opcode == FUSE_SETLKW ? TRY_LATER : result;
}

int serve_test_lock(const struct request *request)
{
    const struct lock wanted = lock_in(request);
    const struct locks *locks = request->node->locks;
    const struct lock *inside = locks ? find_conflict(locks, &wanted) : NULL;
    if (inside)
        return reply(request, &inside->range, sizeof inside->range);
    struct flock found = host_range(wanted.range);
    if (fcntl(locks && locks->fds[LOCK_KIND_RANGE] >= 0 ? locks->fds[LOCK_KIND_RANGE] : wanted.handle->fd,
              F_OFD_GETLK, &found) < 0)
        return -errno;
    const struct fuse_file_lock outside = {
        found.l_start, found.l_len ? found.l_start + found.l_len - 1 : LAST_BYTE, .type = found.l_type};
    return reply(request, &outside, sizeof outside);
}

void locks_drop(struct node *node, const struct handle *handle, uint64_t owner)
{
    if (!node->locks)
        return;
    for (size_t i = node->locks->held.count; i-- > 0;) {
        const struct lock *lock = &node->locks->held.items[i];
        if (handle ? lock->handle == handle : lock->owner == owner)
            unlock(node->locks, *lock);
    }
    free_if_unused(node);
}

int locks_descriptor(const struct node *node)
{
    const int *fds = node->locks ? node->locks->fds : NULL;
    return !fds ? -1 : fds[LOCK_KIND_RANGE] < 0 ? fds[LOCK_KIND_FLOCK] : fds[LOCK_KIND_RANGE];
}

int locks_reserve(struct node *node, int fd)
{
    struct locks *locks = locks_of(node);
    if (locks->fds[LOCK_KIND_RANGE] < 0)
        locks->fds[LOCK_KIND_RANGE] = duplicate_descriptor(fd);
    int result = lock_real_file(locks, LOCK_KIND_RANGE, RANGE(F_WRLCK, 0, LAST_BYTE));
    locks->reserved = result == 0;
    free_if_unused(node);
    return result;
}
