/* Finding, making, moving and removing names. */
#include "fileserver/fuse/holding.h"
#include "fileserver/fuse/saving.h"
#include "fileserver/fuse/server.h"
#include "lib/base/fd_message.h"

#define STAND_IN_SECONDS 60

static pid_t looking_threads[RECENT_THREADS];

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
struct node *entry_get(struct node *parent, const char *name, const struct statx *status)
{
    struct node *node = node_get(parent, name, status);
    if (node->type == S_IFLNK && !node->pinned &&
        (!status_is_settled(status) || link_is_closed(&(struct subject){.node = node})))
        node_unname(node);
    return node;
}

struct node *entry_created(struct node *parent, const char *name, const struct statx *status)
{
    if (parent->fully_watched)
        changes_expect(parent, name);
    struct node *node = entry_get(parent, name, status);
    claim_if_temp(node);
    return node;
}

bool looks_files_up(pid_t thread)
{
    return looking_threads[thread % RECENT_THREADS] == thread;
}

/* It has no place, and gives just what the descriptor does. It takes that over. */
static struct node *node_of_descriptor(int fd, const struct statx *status)
{
    struct node *node = node_new();
    *node = (struct node){.identity = identity_of(status),
                          .references = 1,
                          .type = S_IFREG,
                          .fd = fd,
                          .watch = -1,
                          .kind = VOLUME_REMOTE,
                          .inherited = true};
    return node;
}

/* For a file that the command has sent, if the name asks for one. */
static struct node *take_inherited(const struct node *parent, const char *name, struct statx *status)
{
    AUTO_CLOSE int fd = -1;
    if (parent->parent || strncmp(name, INHERITED_PREFIX, strlen(INHERITED_PREFIX)) != 0 ||
        fd_message_receive(HELPER_INHERITED, &(char){0}, 1, &fd, 1) < 0 || read_status(fd, "", status) < 0)
        return NULL;
    return node_of_descriptor(TAKE(fd, -1), status);
}

/* No other call gets this node, so the kernel may keep its status and need not ask again. */
static int reply_stand_in(const struct request *request, const struct stand_in *stand_in)
{
    struct node *node = node_of_descriptor(stand_in->fd, &stand_in->status);
    node->number = stand_in->status.stx_ino;
    struct fuse_entry_out entry;
    cache_describe_name(node, &stand_in->status, &entry);
    entry.attr_valid = STAND_IN_SECONDS;
    return reply(request, &entry, sizeof entry);
}

int serve_lookup(const struct request *request)
{
    const char *name = request->body;
    struct statx status;
    struct node *node = take_inherited(request->node, name, &status);
    if (node)
        return reply_entry(request, node, &status);
    int folder = request->node->kind == VOLUME_PROCESSES ? -EACCES : node_enter(request->node);
    struct view view;
    view_find(&view, request->node, folder, name);
    int result = folder < 0 ? folder : read_status(view.folder, view.name, &status);
    if (result == -ENOENT)
        node_displace(node_find(request->node, name));
    TRY(result);
    if (!S_ISDIR(status.stx_mode) && request->node->listed_bare)
        looking_threads[request->thread % RECENT_THREADS] = request->thread;
    bool may_hide = has_secret_name(request->node, name);
    if (status_is_settled(&status) && !may_hide)
        return reply_entry(request, entry_get(request->node, name, &status), &status);

    /* An outsider may replace it before the rest of the call, which must then go on with this very file. */
    AUTO_CLOSE int fd = open_name(view.folder, view.name);
    TRY(fd < 0 ? fd : read_status(fd, "", &status));
    struct stand_in stand_in = {.fd = -1};
    const struct subject found = {request->thread, request->node, name, fd, .status = &status};
    TRY(may_hide ? judge_lookup(&found, &stand_in) : 0);
    if (stand_in.is_given)
        return reply_stand_in(request, &stand_in);
    node = entry_get(request->node, name, &status);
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
    struct view view;
    view_find(&view, request->node, folder, name);
    TRY(read_status(view.folder, view.name, &status));
    struct node *node = entry_created(request->node, name, &status);
    if (request->header->opcode != FUSE_LINK)
        saving_note_made(node, &status);
    return reply_entry(request, node, &status);
}

static int make(const struct request *request, enum operation operation, const char *name, mode_t mode)
{
    const char *target = operation == OP_SYMLINK ? name + strlen(name) + 1 : NULL;
    const struct subject subject = {
        request->thread, request->node, name, -1, &(struct statx){.stx_mode = mode}, .link_target = target};
    int folder = node_enter(request->node);
    TRY(folder < 0 ? folder : judge(&subject, operation));
    struct view view;
    TRY(view_for_making(&view, &subject, folder, operation));
    TRY(result_of(target          ? symlinkat(target, view.folder, view.name)
                  : S_ISDIR(mode) ? mkdirat(view.folder, view.name, mode & ALLPERMS)
                                  : mknodat(view.folder, view.name, mode, 0)));
    return reply_created(request, folder, name);
}

int serve_make(const struct request *request)
{
    const struct fuse_mkdir_in *folder = request->body;
    const struct fuse_mknod_in *other = request->body;
    if (request->header->opcode == FUSE_SYMLINK)
        return make(request, OP_SYMLINK, request->body, S_IFLNK | ACCESSPERMS);
    use_umask(request->header->opcode == FUSE_MKDIR ? folder->umask : other->umask);
    if (request->header->opcode == FUSE_MKDIR)
        return make(request, OP_MKDIR, (const char *)(folder + 1), S_IFDIR | (folder->mode & ALLPERMS));
    if (S_ISCHR(other->mode) || S_ISBLK(other->mode))
        return -EPERM;
    return make(request, S_ISREG(other->mode) ? OP_CREATE : OP_MKNOD, (const char *)(other + 1), other->mode);
}

/* A name that a request removes, moves or links to, and what has that name now, if anything. */
struct operand {
    int folder;
    struct statx status;
    struct subject subject;
};

static void operand_close(struct operand *operand)
{
    close_descriptor(&operand->subject.fd);
}

static int operand_open(pid_t thread, struct node *parent, const char *name, struct operand *operand)
{
    operand->subject = (struct subject){thread, parent, name, -1, .status = &operand->status};
    TRY(operand->folder = node_enter(parent));
    struct view view;
    view_find(&view, parent, operand->folder, name);
    operand->subject.fd = openat(view.folder, view.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return operand->subject.fd < 0 ? -errno : read_status(operand->subject.fd, "", &operand->status);
}

/* A new name need not exist. */
static int operand_open_new(pid_t thread, struct node *parent, const char *name, struct operand *operand)
{
    int result = operand_open(thread, parent, name, operand);
    return result == -ENOENT ? 0 : result;
}

/* Takes the name from its node. Returns that node, unless it was for an earlier file of that name. */
static struct node *operand_unname(const struct operand *operand)
{
    struct node *node = node_find(operand->subject.node, operand->subject.name);
    changes_expect(operand->subject.node, operand->subject.name);
    node_unname(node);
    return node && operand->subject.fd >= 0 && node_is(node, &operand->status) ? node : NULL;
}

/* The sandbox may have it as its current folder, or by a descriptor that the server never hears of. */
static void follow_removal(struct operand *operand)
{
    if (operand->subject.fd >= 0)
        unclaim_if_gone(&operand->subject);
    struct node *node = operand_unname(operand);
    if (!node)
        return;
    cache_drop_attributes(node);
    node_drop_backing(node);
    if (node->kind > VOLUME_LAYERED)
        return;
    node_hold(node, TAKE(operand->subject.fd, -1));
    node_keep_descriptor(node);
}

/* NFS keeps a removed file under another name for as long as it is open. */
static void close_if_remote(struct operand *operand)
{
    struct node *node = node_find(operand->subject.node, operand->subject.name);
    if (node && node->kind == VOLUME_REMOTE && node->type == S_IFREG)
        node_close(node);
}

int serve_remove(const struct request *request)
{
    CLEANUP(operand_close) struct operand operand = {.subject.fd = -1};
    TRY(operand_open(request->thread, request->node, request->body, &operand));
    TRY(judge(&operand.subject, OP_REMOVE));
    struct view view = {.folder = operand.folder, operand.subject.name};
    int held = is_held_back(&operand.subject, OP_REMOVE, operand.status.stx_mode);
    TRY(held < 0 ? held
        : held   ? view_set_aside(&view, &operand.subject, OP_REMOVE, false)
                 : clear_hidden_files(&operand.subject, OP_REMOVE)
                       ?: save_before(CHANGE_REMOVE, OP_REMOVE, &operand.subject, NULL));
    close_if_remote(&operand);
    int flags = request->header->opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0;
    int result = result_of(unlinkat(view.folder, view.name, flags));
    if (result == -ENOTEMPTY)
        report_hidden_names(&operand.subject);
    TRY(held && result == -ENOENT ? 0 : result);
    follow_removal(&operand);
    return 0;
}

/* The kernel moves its cached name along, with the time for which it may keep it. */
static void follow_move(struct node *node, const struct operand *to)
{
    if (!node)
        return notifier_expire(to->subject.node, to->subject.name);
    node_release(node_move(node, to->subject.node, to->subject.name), 1);
    claim_if_temp(node);
    cache_drop_attributes(node);
    if (!node->name_watched)
        cache_drop_name(node);
    if (node->type == S_IFLNK && link_is_closed(&(struct subject){.node = node}))
        node_displace(node);
}

static void follow_rename(struct operand *from, struct operand *to, bool exchange)
{
    struct node *moved = operand_unname(from);
    if (exchange) {
        follow_move(operand_unname(to), from);
        changes_expect(from->subject.node, from->subject.name);
        changes_expect(to->subject.node, to->subject.name);
    } else {
        follow_removal(to);
    }
    follow_move(moved, to);
}

/* The file that moved may be a copy now, and so may those in a folder. */
static void follow_held_rename(struct operand *from, struct operand *to, bool exchange)
{
    follow_rename(from, to, exchange);
    for (const struct operand *const *each = (const struct operand *[]){from, to, NULL}; *each; each++) {
        node_follow_view(node_find((*each)->subject.node, (*each)->subject.name));
        claim_if_temp(node_find((*each)->subject.node, (*each)->subject.name));
    }
    changes_read();
}

int serve_rename(const struct request *request)
{
    const struct fuse_rename2_in *wanted = request->body;
    bool has_flags = request->header->opcode == FUSE_RENAME2;
    unsigned flags = has_flags ? wanted->flags : 0;
    const char *name = (const char *)wanted + (has_flags ? sizeof *wanted : sizeof(struct fuse_rename_in));
    const char *new_name = name + strlen(name) + 1;
    CLEANUP(operand_close) struct operand from = {.subject.fd = -1}, to = {.subject.fd = -1};
    /* They keep a vetted file from changing until it has moved. */
    AUTO_CLOSE int from_lease = -1, to_lease = -1;
    TRY(operand_open(request->thread, request->node, name, &from));
    TRY(operand_open_new(request->thread, node_of(wanted->newdir), new_name, &to));
    if (flags & RENAME_WHITEOUT)
        return -EINVAL;
    if (flags & RENAME_NOREPLACE && to.subject.fd >= 0)
        return -EEXIST;
    if (flags & RENAME_EXCHANGE && to.subject.fd < 0)
        return -ENOENT;
    TRY(judge_move(&from.subject, &to.subject, OP_RENAME, flags & RENAME_EXCHANGE, &from_lease));
    if (flags & RENAME_EXCHANGE)
        TRY(judge_move(&to.subject, &from.subject, OP_RENAME, true, &to_lease));
    TRY(keep_in_packages(&from.subject, &to.subject)
            ?: flags & RENAME_EXCHANGE ? keep_in_packages(&to.subject, &from.subject)
                                       : 0);
    int held = rename_held(&from.subject, &to.subject, (int[]){from.folder, to.folder}, flags);
    if (held == HANDLED)
        follow_held_rename(&from, &to, flags & RENAME_EXCHANGE);
    if (held != 0)
        return MIN(held, 0);
    TRY(save_before(flags & RENAME_EXCHANGE ? CHANGE_EXCHANGE : CHANGE_RENAME, OP_RENAME, &from.subject,
                    &to.subject));
    close_if_remote(&to);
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
    CLEANUP(operand_close) struct operand to = {.subject.fd = -1};
    AUTO_CLOSE int lease = -1;
    struct statx status;
    int fd = node_reach(node);
    TRY(fd < 0 ? fd : read_status(fd, "", &status));
    TRY(operand_open_new(request->thread, request->node, name, &to));
    if (to.subject.fd >= 0)
        return -EEXIST;
    const struct subject from = {request->thread, node, NULL, fd, .status = &status};
    TRY(judge_move(&from, &to.subject, OP_LINK, false, &lease) ?: keep_in_packages(&from, &to.subject));
    TRY(link_held(&from, &to.subject, to.folder)
            ?: save_before(CHANGE_LINK, OP_LINK, &from, &to.subject)
            ?: result_of(linkat(AT_FDCWD, DESCRIPTOR_PATH(fd), to.folder, name, AT_SYMLINK_FOLLOW)));
    cache_drop_attributes(node);
    return reply_created(request, to.folder, name);
}
