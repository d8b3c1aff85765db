#include "fileserver/fuse/caching.h"

#include "fileserver/fuse/device.h"
#include "fileserver/fuse/node_files.h"
#include "fileserver/fuse/notifier.h"
#include "fileserver/fuse/watcher.h"
#include "lib/namespace/helper.h"

/* A bound on the harm of a change that inotify does not tell of. */
#define CACHE_SECONDS 600
#define FOR_EVER 1000000000
#define CONTENTION_SECONDS 2
#define WARNED_THREADS 1024

static struct warning {
    pid_t thread;
    uint64_t epoch;
} warnings[WARNED_THREADS];

static bool may_cache_attributes(struct node *node, const struct statx *status)
{
    if (!status_is_settled(status) || node->observed || (node->parent && node->parent->observed))
        return false;
    if (node->type == S_IFDIR)
        return watcher_tells_of_attributes(node);
    /* A change through another name is told only to that name's folder. */
    return node->named && node->followed && status->stx_nlink == 1 &&
           (!node->handles || node->briefly_open) && watcher_tells_of_attributes(node->parent);
}

static uint64_t describe(struct node *node, const struct statx *status, struct fuse_attr *attributes)
{
    /* No device number is given, so that no mount option can make a device of a node. */
    *attributes = (struct fuse_attr){
        .ino = inode_number(node->identity.device, status->stx_ino),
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
    /* Root would show as nobody, and ssh refuses a configuration file that is neither root's nor its user's.
     */
    if (node->type == S_IFREG && status->stx_uid == 0)
        attributes->uid = helper_shared->user;
    node->was_read = false;
    node->size = status->stx_size;
    bool cached = may_cache_attributes(node, status);
    /* The kernel ignores a reply that another has overtaken, and may so keep what it had. */
    if (!cached)
        cache_drop_attributes(node);
    node->attributes = cached ? (uint32_t)status_digest(status) : 0;
    return cached ? CACHE_SECONDS : 0;
}

void cache_describe_attributes(struct node *node, const struct statx *status, struct fuse_attr_out *reply)
{
    *reply = (struct fuse_attr_out){0};
    reply->attr_valid = describe(node, status, &reply->attr);
}

/* A folder changes with each name in it, so that alone must not cost every path through it a request. */
static bool may_cache_name(const struct node *node, const struct statx *status)
{
    /* The kernel follows a cached link with no request, and so with no chance to be told that it is old. */
    if (!node->named || !node->followed || (node->type == S_IFLNK && status->stx_uid == helper_shared->user))
        return false;
    return status_is_settled(status) ||
           (node->type == S_IFDIR && node->parent->contended_until < (uint32_t)time(NULL));
}

void cache_describe_name(struct node *node, const struct statx *status, struct fuse_entry_out *entry)
{
    node->pinned |= helper_shared->building;
    /* A thread that came by the old name may still be on its way when the notifier comes by the new one. */
    node->name_cached = !node->awaits_visit && may_cache_name(node, status);
    if (!node->awaits_visit)
        node->misnamed = 0;
    node->awaits_visit = false;
    *entry = (struct fuse_entry_out){
        .nodeid = node_id(node),
        .entry_valid = node->pinned        ? FOR_EVER
                       : node->name_cached ? CACHE_SECONDS
                                           : 0,
    };
    entry->attr_valid = describe(node, status, &entry->attr);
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
    if (send_notice(fuse_device, FUSE_NOTIFY_INVAL_INODE, (struct blob){&notice, sizeof notice}, NULL) ==
            -ENOENT &&
        node->named && !node->pinned)
        notifier_expire(node_id(node->parent), node->name);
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
    node->misnamed = ++nodes_epoch;
    notifier_expire(node_id(node->parent), node->name);
}

void cache_stop(struct node *node)
{
    if (node->observed)
        return;
    node->observed = true;
    cache_drop_attributes(node);
    int fd = node->watch < 0 ? -1 : node_reach(node);
    DIR *stream = fd < 0 ? NULL : opendir(DESCRIPTOR_PATH(fd));
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        struct node *child = node_find(node, entry->d_name);
        if (child)
            cache_drop_attributes(child);
    }
    closedir(stream);
}

static void drop_if_beneath(struct node *node, void *folder)
{
    const struct node *above = node->parent;
    while (above && above != folder)
        above = above->parent;
    if (above)
        cache_drop_attributes(node);
    if (node->parent == folder)
        cache_drop_name(node);
}

void cache_check_folder(struct node *folder)
{
    int fd = folder->watch < 0 ? -1 : node_reach(folder);
    if (fd >= 0 && faccessat(fd, "", X_OK, AT_EMPTY_PATH | AT_EACCESS) < 0)
        nodes_visit(drop_if_beneath, folder);
}

bool cache_note_contention(struct node *folder)
{
    uint32_t now = time(NULL);
    cache_drop_attributes(folder);
    return TAKE(folder->contended_until, now + CONTENTION_SECONDS) < now;
}

bool cache_may_have_misled(const struct node *node, pid_t thread)
{
    struct warning now = {thread, 0};
    for (; node; node = node->parent)
        now.epoch = MAX(now.epoch, node->misnamed);
    if (!now.epoch)
        return false;
    struct warning last = TAKE(warnings[thread % WARNED_THREADS], now);
    return last.thread != thread || last.epoch != now.epoch;
}
