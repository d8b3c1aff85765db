/* Finding, making, moving and removing names. */

#include "fileserver/fuse/caching.h"
#include "fileserver/fuse/file_verdict.h"
#include "fileserver/fuse/node_files.h"
#include "fileserver/fuse/notifier.h"
#include "fileserver/fuse/server.h"
#include "fileserver/fuse/watcher.h"

static int reply_entry(const struct request *request, struct node *node, const struct statx *status)
{
    struct fuse_entry_out entry;
    cache_describe_name(node, status, &entry);
    return reply(request, &entry, sizeof entry);
}

/*
 * The kernel keeps a link's text for as long as its node, and follows it without asking. So a link that is
 * closed, or that may yet be replaced unnoticed, has a node of its own at each use.
 */
struct node *entry_learn(struct node *parent, const char *name, const struct statx *status)
{
    struct node *node = node_learn(parent, name, status);
    if (node->type == S_IFLNK && !node->pinned &&
        (!status_is_settled(status) || link_is_closed(&(struct subject){.node = node})))
        node_unname(node);
    return node;
}

struct node *entry_created(struct node *parent, const char *name, const struct statx *status)
{
    if (parent->fully_watched)
        watcher_expect(parent, name);
    struct node *node = entry_learn(parent, name, status);
    claim_if_temp(node);
    return node;
}

int serve_lookup(const struct request *request)
{
    const char *name = request->body;
    struct statx status;
    struct node *node = inherited_take(request->node, name, &status);
    if (node)
        return reply_entry(request, node, &status);
    int folder = request->node->kind == VOLUME_PROCESSES ? -EACCES : node_enter(request->node);
    int result = folder < 0 ? folder : read_status(folder, name, &status);
    if (result == -ENOENT)
        node_displace(node_find(request->node, name));
    if (result < 0)
        return result;
    if (!S_ISDIR(status.stx_mode) && request->node->listed_bare)
        listing_note_lookup(request->thread);
    if (status_is_settled(&status))
        return reply_entry(request, entry_learn(request->node, name, &status), &status);

    /* An outsider may replace it before the rest of the call, which must then go on with this very file. */
    AUTO_CLOSE int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    result = fd < 0 ? -errno : read_status(fd, "", &status);
    if (result < 0)
        return result;
    node = entry_learn(request->node, name, &status);
    node_hold(node, TAKE(fd, -1));
    return reply_entry(request, node, &status);
}

void use_umask(mode_t mask)
{
    static mode_t current = (mode_t)-1;
    if (TAKE(current, mask) != mask)
        umask(mask);
}

static int reply_created(const struct request *request, int folder, const char *name)
{
    struct statx status;
    return read_status(folder, name, &status)
               ?: reply_entry(request, entry_created(request->node, name, &status), &status);
}

static int make_name(int folder, const char *name, mode_t mode, const char *target)
{
    if (S_ISDIR(mode))
        return mkdirat(folder, name, mode & ALLPERMS);
    return target ? symlinkat(target, folder, name) : mknodat(folder, name, mode, 0);
}

static int make(const struct request *request, const char *name, mode_t mode, const char *target)
{
    const struct subject subject = {
        request->thread, request->node, name, -1, &(struct statx){.stx_mode = mode}, target};
    enum operation operation = S_ISDIR(mode)   ? OP_MKDIR
                               : S_ISLNK(mode) ? OP_SYMLINK
                               : S_ISREG(mode) ? OP_CREATE
                                               : OP_MKNOD;
    int folder = node_enter(request->node);
    if (folder < 0)
        return folder;
    return judge(&subject, operation)
               ?: result_of(make_name(folder, name, mode, target)) ?: reply_created(request, folder, name);
}

int serve_mknod(const struct request *request)
{
    const struct fuse_mknod_in *wanted = request->body;
    use_umask(wanted->umask);
    return S_ISCHR(wanted->mode) || S_ISBLK(wanted->mode)
               ? -EPERM
               : make(request, (const char *)(wanted + 1), wanted->mode, NULL);
}

int serve_mkdir(const struct request *request)
{
    const struct fuse_mkdir_in *wanted = request->body;
    use_umask(wanted->umask);
    return make(request, (const char *)(wanted + 1), S_IFDIR | (wanted->mode & ALLPERMS), NULL);
}

int serve_symlink(const struct request *request)
{
    const char *name = request->body;
    return make(request, name, S_IFLNK | ACCESSPERMS, name + strlen(name) + 1);
}

/* A name in an open folder, and what has that name now, if anything. */
struct end {
    int folder;
    struct statx status;
    struct subject subject;
};

static void end_close(struct end *end)
{
    close_descriptor(&end->subject.fd);
}

static int end_open(pid_t thread, struct node *parent, const char *name, struct end *end)
{
    end->subject = (struct subject){thread, parent, name, -1, .status = &end->status};
    end->folder = node_enter(parent);
    if (end->folder < 0)
        return end->folder;
    end->subject.fd = openat(end->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return end->subject.fd < 0 ? -errno : read_status(end->subject.fd, "", &end->status);
}

/* A new name need not exist. */
static int end_open_new(pid_t thread, struct node *parent, const char *name, struct end *end)
{
    int result = end_open(thread, parent, name, end);
    return result == -ENOENT ? 0 : result;
}

/* Takes the name from its node. Returns that node, unless it was for an earlier file of that name. */
static struct node *end_unname(const struct end *end)
{
    struct node *node = node_find(end->subject.node, end->subject.name);
    watcher_expect(end->subject.node, end->subject.name);
    node_unname(node);
    return node && end->subject.fd >= 0 && node_is(node, &end->status) ? node : NULL;
}

/* The sandbox may have it as its current folder, or by a descriptor that the server never hears of. */
static void follow_removal(struct end *end)
{
    if (end->subject.fd >= 0)
        unclaim_if_gone(&end->subject);
    struct node *node = end_unname(end);
    if (!node)
        return;
    cache_drop_attributes(node);
    node_drop_backing(node);
    if (node->kind <= VOLUME_LAYERED)
        node_hold_removed(node, TAKE(end->subject.fd, -1));
}

/* NFS keeps a removed file under another name for as long as it is open. */
static void let_go_if_remote(struct end *end)
{
    struct node *node = node_find(end->subject.node, end->subject.name);
    if (node && node->kind == VOLUME_REMOTE && node->type == S_IFREG)
        node_close(node);
}

static int remove_name(const struct request *request, int flags)
{
    CLEANUP(end_close) struct end end = {.subject.fd = -1};
    int result =
        end_open(request->thread, request->node, request->body, &end) ?: judge(&end.subject, OP_REMOVE);
    if (result < 0)
        return result;
    let_go_if_remote(&end);
    result = result_of(unlinkat(end.folder, end.subject.name, flags));
    if (result == 0)
        follow_removal(&end);
    return result;
}

int serve_unlink(const struct request *request)
{
    return remove_name(request, 0);
}

int serve_rmdir(const struct request *request)
{
    return remove_name(request, AT_REMOVEDIR);
}

/* The kernel moves its cached name along, with the time for which it may keep it. */
static void follow_move(struct node *node, const struct end *to)
{
    if (!node)
        return notifier_expire(node_id(to->subject.node), to->subject.name);
    node_move(node, to->subject.node, to->subject.name);
    claim_if_temp(node);
    cache_drop_attributes(node);
    if (!node->followed)
        cache_drop_name(node);
    if (node->type == S_IFLNK && link_is_closed(&(struct subject){.node = node}))
        node_displace(node);
}

static void follow_rename(struct end *from, struct end *to, bool exchange)
{
    struct node *moved = end_unname(from);
    if (exchange) {
        follow_move(end_unname(to), from);
        watcher_expect(from->subject.node, from->subject.name);
        watcher_expect(to->subject.node, to->subject.name);
    } else {
        follow_removal(to);
    }
    follow_move(moved, to);
}

/* What keeps a vetted file from changing until it has moved. */
struct leases {
    int from;
    int to;
};

static void leases_close(struct leases *leases)
{
    close_descriptor(&leases->from);
    close_descriptor(&leases->to);
}

static int judge_rename(const struct end *from, const struct end *to, unsigned flags, struct leases *leases)
{
    if (flags & RENAME_WHITEOUT)
        return -EINVAL;
    if (flags & RENAME_NOREPLACE && to->subject.fd >= 0)
        return -EEXIST;
    if (flags & RENAME_EXCHANGE && to->subject.fd < 0)
        return -ENOENT;
    int result = judge_move(&from->subject, &to->subject, OP_RENAME, &leases->from);
    if (result == 0 && flags & RENAME_EXCHANGE)
        result = judge_move(&to->subject, &from->subject, OP_RENAME, &leases->to);
    return result;
}

int serve_rename(const struct request *request)
{
    const struct fuse_rename2_in *wanted = request->body;
    bool has_flags = request->header->opcode == FUSE_RENAME2;
    unsigned flags = has_flags ? wanted->flags : 0;
    const char *name = (const char *)wanted + (has_flags ? sizeof *wanted : sizeof(struct fuse_rename_in));
    const char *new_name = name + strlen(name) + 1;
    CLEANUP(end_close) struct end from = {.subject.fd = -1}, to = {.subject.fd = -1};
    CLEANUP(leases_close) struct leases leases = {-1, -1};
    int result = end_open(request->thread, request->node, name, &from)
                     ?: end_open_new(request->thread, node_of(wanted->newdir), new_name, &to)
                            ?: judge_rename(&from, &to, flags, &leases);
    if (result < 0)
        return result;
    let_go_if_remote(&to);
    TRY(result_of(renameat2(from.folder, name, to.folder, new_name, flags)));
    /* Between two names of one file, a rename does nothing. The kernel takes them for two files. */
    if (to.subject.fd >= 0 && from.status.stx_ino == to.status.stx_ino && !S_ISDIR(from.status.stx_mode)) {
        node_displace(node_find(from.subject.node, name));
        node_displace(node_find(to.subject.node, new_name));
        return 0;
    }
    follow_rename(&from, &to, flags & RENAME_EXCHANGE);
    return 0;
}

int serve_link(const struct request *request)
{
    const struct fuse_link_in *wanted = request->body;
    const char *name = (const char *)(wanted + 1);
    struct node *node = node_of(wanted->oldnodeid);
    if (cache_may_have_misled(node, request->thread))
        return -ESTALE;
    CLEANUP(end_close) struct end to = {.subject.fd = -1};
    AUTO_CLOSE int lease = -1;
    struct statx status;
    int fd = node_reach(node);
    int result = fd < 0 ? fd : read_status(fd, "", &status) ?: end_open_new(request->thread, request->node, name, &to);
    if (result < 0 || to.subject.fd >= 0)
        return result ?: -EEXIST;
    const struct subject from = {request->thread, node, NULL, fd, .status = &status};
    result = judge_move(&from, &to.subject, OP_LINK, &lease)
                 ?: result_of(linkat(AT_FDCWD, DESCRIPTOR_PATH(fd), to.folder, name, AT_SYMLINK_FOLLOW));
    if (result < 0)
        return result;
    cache_drop_attributes(node);
    return reply_created(request, to.folder, name);
}
