#include "daemon/log/store.h"

#include <grp.h>
#include <stdatomic.h>

#define DEFAULT_USER_BYTES (256 << 20)
#define SPOOL_MAGIC 0x316c6f6f70736761ULL
#define BATCH_BYTES (128 << 10)
/* How much may wait for a disk that refuses it. Rare events may fill as much again. */
#define BACKLOG_BYTES (512 << 10)
#define LOSSES_MAX 256
#define NO_OWNER UINT64_MAX

/* Followed by the line, whose first byte is cleared once it is written or counted. */
struct spool_entry {
    uint32_t owner;
    uint32_t length;
};

struct spool_loss {
    uint64_t owner;
    uint64_t count;
};

/* The process may die between any two stores to this, so each atomic field is set after what it covers. */
struct spool {
    uint64_t magic;
    uint64_t seq;
    _Atomic uint64_t used;
    uint64_t reserved;
    _Atomic uint64_t writing;      /* the user whose lines may be partly in the file, or NO_OWNER */
    _Atomic uint64_t write_offset; /* where they start */
    struct spool_loss losses[LOSSES_MAX];
    char entries[2 * BACKLOG_BYTES + BATCH_BYTES + sizeof(struct spool_entry) + EVENT_LINE_MAX];
};

/* The user's count of unrecorded losses. When the table is full, another user's takes them. */
static struct spool_loss *loss_of(struct spool *spool, uid_t owner)
{
    struct spool_loss *chosen = &spool->losses[0];
    for (struct spool_loss *loss = spool->losses; loss < spool->losses + LOSSES_MAX; loss++) {
        if (loss->count && loss->owner == owner)
            return loss;
        if (!loss->count && chosen->count)
            chosen = loss;
    }
    if (!chosen->count)
        chosen->owner = owner;
    return chosen;
}

static void count_lost(struct store *store, uid_t owner, struct blob line)
{
    uint64_t count = line_count(line.data, line.size);
    loss_of(store->spool, owner)->count += count;
    store->lost += count;
}

/* Collects the lines that are left of the first user from `least` on. */
static uint64_t gather(struct store *store, uint64_t least)
{
    struct spool *spool = store->spool;
    const size_t used = spool->used;
    uint64_t owner = NO_OWNER;
    struct spool_entry entry;
    for (size_t at = 0; at + sizeof entry < used; at += entry.length) {
        memcpy(&entry, spool->entries + at, sizeof entry);
        at += sizeof entry;
        if (entry.owner < least || entry.owner > owner || entry.length > used - at || !spool->entries[at])
            continue;
        if (entry.owner < owner) {
            buffer_cut(&store->lines, 0);
            store->gathered.count = 0;
        }
        owner = entry.owner;
        buffer_add(&store->lines, spool->entries + at, entry.length);
        vector_push(&store->gathered, (struct blob){spool->entries + at, entry.length});
    }
    return owner;
}

static bool may_wait(struct blob line, size_t end)
{
    return end <= BACKLOG_BYTES || (end <= 2 * BACKLOG_BYTES && line_is_rare(line.data, line.size));
}

/* From the last line back, so that whatever a crash leaves of them still starts as the file does. */
static void release_lines(struct store *store, uid_t owner, size_t written)
{
    size_t start = store->lines.length;
    for (size_t index = store->gathered.count; index-- > 0;) {
        struct blob line = store->gathered.items[index];
        size_t end = (size_t)((char *)line.data - store->spool->entries) + line.size;
        start -= line.size;
        if (start >= written && may_wait(line, end)) {
            store->backlog = MAX(store->backlog, end);
            store->waiting += line_count(line.data, line.size);
            continue;
        }
        if (start >= written)
            count_lost(store, owner, line);
        *(volatile char *)line.data = '\0';
    }
    if (written < store->lines.length)
        vector_push(&store->refused, owner);
}

/* How much of `lines` a writer that died had already put at `offset`. */
static size_t already_written(const struct log_end *end, off_t offset, const struct buffer *lines)
{
    AUTO_FREE char *found = allocate(lines->length, 1);
    ssize_t length = pread(end->fd, found, lines->length, offset);
    size_t whole = 0;
    for (ssize_t at = 0; at < length && found[at] == lines->data[at]; at++)
        if (found[at] == '\n')
            whole = (size_t)at + 1;
    return whole;
}

static void write_lines(struct store *store, uid_t owner)
{
    struct spool *spool = store->spool;
    const struct buffer *lines = &store->lines;
    bool resuming = spool->writing == owner;
    size_t done = 0;
    CLEANUP(log_end_close) struct log_end end;
    if (log_end_open(&store->files, owner, !resuming, &end) == 0) {
        if (resuming) {
            done = already_written(&end, (off_t)spool->write_offset, lines);
        } else {
            loss_of(spool, owner)->count += end.was_torn;
            spool->write_offset = (uint64_t)end.size;
            spool->writing = owner;
        }
        done += log_end_append(&end, lines->data + done, lines->length - done);
    }
    release_lines(store, owner, done);
    spool->writing = NO_OWNER;
}

static bool write_loss(struct store *store, struct spool_loss *loss)
{
    CLEANUP(log_end_close) struct log_end end;
    if (log_end_open(&store->files, (uid_t)loss->owner, true, &end) < 0)
        return false;
    loss->count += end.was_torn;
    struct event event = event_lost("store", loss->count, "the disk was full, or a write was cut short");
    buffer_cut(&store->lines, 0);
    event_to_line(&event, &store->lines);
    if (log_end_append(&end, store->lines.data, store->lines.length))
        loss->count = 0;
    return !loss->count;
}

bool store_flush(struct store *store)
{
    struct spool *spool = store->spool;
    if (spool->writing != NO_OWNER && gather(store, spool->writing) == spool->writing)
        write_lines(store, (uid_t)spool->writing);
    spool->writing = NO_OWNER;
    store->refused.count = store->backlog = store->waiting = 0;
    for (uint64_t owner = 0; (owner = gather(store, owner)) != NO_OWNER; owner++)
        write_lines(store, (uid_t)owner);
    spool->used = store->backlog;

    bool complete = !store->backlog;
    for (struct spool_loss *loss = spool->losses; loss < spool->losses + LOSSES_MAX; loss++)
        if (loss->count && !write_loss(store, loss))
            complete = false;
    return complete;
}

static bool was_refused(const struct store *store, uid_t owner)
{
    vector_foreach (refused, &store->refused)
        if (*refused == owner)
            return true;
    return false;
}

void store_add(struct store *store, uid_t owner, const struct buffer *line)
{
    struct spool *spool = store->spool;
    struct spool_entry entry = {.owner = owner, .length = (uint32_t)line->length};
    const struct blob text = {line->data, line->length};
    /* Now, because the gap that it would leave in the spool is room that rare events need. */
    if (was_refused(store, owner) && !may_wait(text, spool->used + sizeof entry + line->length)) {
        count_lost(store, owner, text);
        return;
    }
    char *end =
        mempcpy(mempcpy(spool->entries + spool->used, &entry, sizeof entry), line->data, line->length);
    atomic_store_explicit(&spool->used, (uint64_t)(end - spool->entries), memory_order_release);
    if (spool->used >= store->backlog + BATCH_BYTES)
        store_flush(store);
}

static int map_spool(const char *path, struct spool **spool, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    /* Allocated now, because a full filesystem would later show as SIGBUS. */
    int code = fd < 0 ? errno : posix_fallocate(fd, 0, sizeof **spool);
    if (code)
        return fail_system(error, code, "cannot make %s", path);
    struct spool *mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return fail_system(error, errno, "cannot map the spool of events");
    if (mapped->magic != SPOOL_MAGIC || mapped->used > sizeof mapped->entries) {
        memset(mapped, 0, offsetof(struct spool, entries));
        mapped->writing = NO_OWNER;
        mapped->magic = SPOOL_MAGIC;
    }
    *spool = mapped;
    return 0;
}

int store_open(const char *directory, const char *spool, uint64_t user_bytes, struct store **store,
               struct error *error)
{
    struct store *made = allocate(1, sizeof *made);
    const struct group *group = getgrnam(AUDIT_GROUP);
    made->files = (struct log_files){
        copy_text(directory), -1, -1, .readers = group ? group->gr_gid : getegid(),
        .generation_bytes = (off_t)((user_bytes ?: DEFAULT_USER_BYTES) / LOG_WHOLE_GENERATIONS)};
    int result = log_files_open(&made->files, error) ?: map_spool(spool, &made->spool, error);
    if (result < 0) {
        store_close(made);
        return result;
    }
    made->seq = &made->spool->seq;
    store_flush(made);
    *store = made;
    return 0;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->spool) {
        store_flush(store);
        munmap(store->spool, sizeof *store->spool);
    }
    free(store->files.path);
    close_descriptor(&store->files.directory);
    close_descriptor(&store->files.lock);
    buffer_free(&store->lines);
    free(store->gathered.items);
    free(store->refused.items);
    free(store);
}
