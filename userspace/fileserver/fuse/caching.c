#include "fileserver/fuse/caching.h"

#include "fileserver/fuse/file_verdict.h"

/* A bound on the harm of a change that inotify does not tell of. */
#define CACHE_SECONDS 600
#define FOR_EVER 1000000000
#define CONTENTION_SECONDS 2
#define MISLED_THREADS 1024

static bool may_cache_attributes(struct node *node, const struct statx *status)
{
    if (!status_is_settled(status) || node->watched_inside || (node->parent && node->parent->watched_inside))
        return false;
    if (node->type == S_IFDIR)
        return watch_tells_of_attributes(node);
    /* A change through another name is told only to that name's folder. */
    return node->named && node->name_watched && status->stx_nlink == 1 &&
           (!node->handles || node->briefly_open) && watch_tells_of_attributes(node->parent);
}

/*
 * Each path to such a file brings a look-up with fresh attributes, and an open drops them. So the kernel may
 * keep them for the rest of the call, and a `stat` takes one request and not two.
 */
static bool is_looked_up_each_time(const struct node *node, const struct statx *status)
{
    return node->type == S_IFREG && node->kind == VOLUME_LOCAL && node->named && !node->name_cached &&
           !node->pinned && !node->handles && status->stx_nlink == 1 && !status_is_settled(status) &&
           (!node->attributes || node->attributes == (uint32_t)status_digest(status));
}

static void describe(struct node *node, const struct statx *status, bool cached, struct fuse_attr *attributes)
{
    /* No device number is given, so that no mount option can make a device of a node. */
    *attributes = (struct fuse_attr){
        .ino = node->number ?: inode_number(node->identity.device, status->stx_ino),
        .size = status->stx_size,
        .blocks = status->stx_blocks,
        .atime = status->stx_atime.tv_sec,
        .mtime = status->stx_mtime.tv_sec,
        .ctime = status->stx_ctime.tv_sec,
        .atimensec = status->stx_atime.tv_nsec,
        .mtimensec = status->stx_mtime.tv_nsec,
        .ctimensec = status->stx_ctime.tv_nsec,
        .mode = node->type | (status->stx_mode & ALLPERMS),
        .nlink = status->stx_nlink,
        .uid = status->stx_uid,
        .gid = status->stx_gid,
        .blksize = status->stx_blksize,
    };
    /* Root would show as nobody, and ssh refuses a configuration that is neither root's nor its user's. */
    if (node->type == S_IFREG && status->stx_uid == 0)
        attributes->uid = helper_shared->user;
    node->was_read = false;
    node->size = status->stx_size;
    /* The kernel ignores a reply that another has overtaken, and may so keep what it had. */
    if (!cached)
        cache_drop_attributes(node);
    node->attributes = cached ? (uint32_t)status_digest(status) : 0;
}

void cache_describe_attributes(struct node *node, const struct statx *status, struct fuse_attr_out *reply)
{
    *reply = (struct fuse_attr_out){.attr_valid = may_cache_attributes(node, status) ? CACHE_SECONDS : 0};
    describe(node, status, reply->attr_valid, &reply->attr);
}

/* A folder changes with each name in it, so that alone must not cost every path through it a request. */
static bool may_cache_name(const struct node *node, const struct statx *status)
{
    /* The kernel follows a cached link with no request, and so with no chance to be told that it is old. */
    if (!node->named || !node->name_watched ||
        (node->type == S_IFLNK && status->stx_uid == helper_shared->user))
        return false;
    /* Whether it is there depends on its content, and on who asks. */
    if (node->type != S_IFDIR && has_secret_name(node->parent, node->name))
        return false;
    return status_is_settled(status) ||
           (node->type == S_IFDIR && node->parent->contended_until < (uint32_t)time(NULL));
}

/* Only where getcwd needs it: before Linux 6.14, a look-up of the old name may turn into this one. */
void cache_note_move(struct node *node, const char *path)
{
    node->awaits_lookup = node->may_hold_cwd;
    if (node->awaits_lookup)
        notifier_look_up(path);
}

void cache_describe_name(struct node *node, const struct statx *status, struct fuse_entry_out *entry)
{
    node->pinned |= helper_shared->building;
    /* A thread that came by the old name may still be on its way when the notifier comes by the new one. */
    node->name_cached = !node->awaits_lookup && may_cache_name(node, status);
    if (!node->awaits_lookup)
        node->name_dropped = 0;
    node->awaits_lookup = false;
    *entry = (struct fuse_entry_out){
        .nodeid = node_id(node),
        .entry_valid = node->pinned        ? FOR_EVER
                       : node->name_cached ? CACHE_SECONDS
                                           : 0,
        .attr_valid = may_cache_attributes(node, status) ? CACHE_SECONDS : 0,
        /* The kernel rounds it up to a tick of its clock. */
        .attr_valid_nsec = is_looked_up_each_time(node, status),
    };
    describe(node, status, entry->attr_valid || entry->attr_valid_nsec, &entry->attr);
}

bool cache_keeps_content(struct node *node, const struct statx *status)
{
    uint64_t digest = status_digest(status);
    return TAKE(node->content, status_is_settled(status) ? digest : 0) == digest;
}

bool cache_has_listing(const struct node *folder)
{
    return folder->attributes && folder->attributes == (uint32_t)folder->content;
}

void cache_drop_attributes(struct node *node)
{
    if (!TAKE(node->attributes, 0))
        return;
    struct fuse_notify_inval_inode_out notice = {.ino = node_id(node), .off = -1};
    /* The kernel knows no such node while its look-up is on the way. Expiring the name waits for that. */
    int result =
        send_notice(fuse_device, FUSE_NOTIFY_INVAL_INODE, (struct blob){&notice, sizeof notice}, NULL);
    if (result == -ENOENT && node->named && !node->pinned)
        notifier_expire(node->parent, node->name);
}

void cache_note_read(struct node *file)
{
    file->was_read = true;
    file->parent->content = 0;
}

int cache_check_at_open(struct node *file, const struct statx *status, pid_t thread)
{
    if (file->attributes != (uint32_t)status_digest(status))
        cache_drop_attributes(file);
    if (!file->name_cached || file->size == status->stx_size)
        return 0;
    cache_drop_name(file);
    return cache_may_have_misled(file, thread) ? -ESTALE : 0;
}

void cache_drop_name(struct node *node)
{
    cache_drop_attributes(node);
    if (!node->name_cached || node->pinned)
        return;
    node->name_cached = false;
    node->name_dropped = ++nodes_epoch;
    notifier_expire(node->parent, node->name);
}

bool cache_note_contention(struct node *folder)
{
    uint32_t now = time(NULL);
    cache_drop_attributes(folder);
    return TAKE(folder->contended_until, now + CONTENTION_SECONDS) < now;
}

bool cache_may_have_misled(const struct node *node, pid_t thread)
{
    static struct answer_given {
        pid_t thread;
        uint64_t epoch;
    } given[MISLED_THREADS];
    struct answer_given now = {thread, 0};
    for (; node; node = node->parent)
        now.epoch = MAX(now.epoch, node->name_dropped);
    if (!now.epoch)
        return false;
    struct answer_given last = TAKE(given[thread % MISLED_THREADS], now);
    return last.thread != thread || last.epoch != now.epoch;
}
