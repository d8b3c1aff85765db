/* Opening and closing files. Every open is judged, whatever the kernel has cached. */
#include "fileserver/fuse/holding.h"
#include "fileserver/fuse/saving.h"
#include "fileserver/fuse/server.h"
#include "fileserver/programs.h"
#include "lib/base/clock.h"

#define PASSED_FLAGS (O_ACCMODE | O_SYNC | O_DSYNC | O_NOATIME)
#define SUCCESSION_MICROSECONDS 2000

static bool changes_content(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
}

struct handle *handle_new(struct node *node, int fd)
{
    struct handle *handle = allocate(1, sizeof *handle);
    *handle = (struct handle){.next = node->handles, .node = node, .fd = fd, .draft = -1};
    node->handles = handle;
    node->references++;
    return handle;
}

/* A file that has been opened, and is yet to get its handle. */
struct opening {
    int flags;
    int fd;
    bool vetted;
    bool created;
    bool likely_small;
    bool is_copy;
    struct statx status;
};

static void opening_close(struct opening *opening)
{
    close_descriptor(&opening->fd);
}

/*
 * Where it can, the kernel uses the real file. Otherwise it has pages of its own, which mappings need, and
 * mappings.c keeps those right. An append through them may be split, and the size of a kernel's file says
 * nothing of its content.
 */
static struct open_reply attach_handle(struct node *node, struct opening *opening)
{
    bool is_served = opening->vetted || opening->likely_small || opening->is_copy;
    bool direct = is_served || node->kind == VOLUME_KERNEL ||
                  (mappings_exist(node) ? !changes_content(opening->flags) && mappings_are_waiting(node)
                                        : opening->flags & O_APPEND);
    if (!is_served)
        backing_add(node, opening->fd, &opening->status);
    struct handle *handle = handle_new(node, TAKE(opening->fd, -1));
    handle->writes = (opening->flags & O_ACCMODE) != O_RDONLY;
    if (handle->writes)
        saving_note_open(handle, &opening->status, opening->created);
    else if (opening->created)
        saving_note_made(node, &opening->status);
    handle->vetted = opening->vetted;
    handle->uses_pages = !node->backing && !direct;
    if (opening->vetted && opening->flags & O_TRUNC)
        draft_truncate(handle, 0);
    cache_drop_attributes(node);
    mappings_add_handle(node);

    uint32_t flags = node->backing                                 ? FOPEN_PASSTHROUGH
                     : direct                                      ? FOPEN_DIRECT_IO
                     : cache_keeps_content(node, &opening->status) ? FOPEN_KEEP_CACHE
                                                                   : 0;
    /* Closing matters only to locks and drafts, and a reader's locks go with its handle. */
    if (!handle->writes && !node->locks)
        flags |= FOPEN_NOFLUSH;
    return (struct open_reply){(uint64_t)handle, flags, node->backing};
}

static int judge_open(const struct subject *subject, int flags)
{
    int result = judge_opening(subject, (flags & O_ACCMODE) != O_WRONLY, changes_content(flags));
    if (result == 0 && flags & OPEN_FOR_EXEC)
        result = programs_judge_open(subject)
                     ?: result_of(faccessat(subject->fd, "", X_OK, AT_EMPTY_PATH | AT_EACCESS));
    return result;
}

/* Another sandbox may have renamed it to a guarded name in the meantime. Then it is judged again. */
static int confirm_place(struct node *node)
{
    uint64_t judged = node->state_epoch;
    node->name_watched = false;
    int fd = node_reach(node);
    return fd < 0 ? fd : node->state_epoch == judged ? 0 : -EWOULDBLOCK;
}

static int save_for_writing(const struct subject *subject, int flags)
{
    return save_before((flags & O_ACCMODE) == O_RDONLY ? CHANGE_TRUNCATE : CHANGE_WRITE, OP_WRITE, subject,
                       NULL);
}

static int prepare_for_writing(const struct subject *subject, struct opening *opening)
{
    struct node *node = subject->node;
    opening->vetted = writes_need_judging(subject);
    if (opening->vetted)
        node_drop_backing(node);
    /* The kernel would let a mapping write to the real file. A fresh node has no such tie to it. */
    if (opening->vetted && node->backing) {
        node_displace(node);
        return -ESTALE;
    }
    TRY(confirm_place(node));
    TRY(save_for_writing(subject, opening->flags));
    if (!(opening->flags & O_TRUNC) || opening->vetted)
        return 0;
    bool writable = (opening->flags & O_ACCMODE) != O_RDONLY;
    return result_of(writable ? ftruncate(opening->fd, 0) : truncate(DESCRIPTOR_PATH(opening->fd), 0));
}

static bool is_plain_read(struct node *node, int flags)
{
    return !changes_content(flags) && !(flags & OPEN_FOR_EXEC) && is_plainly_allowed(node, OP_READ);
}

/* The kernel opens a backing file with no look at its mode. */
static bool may_open_briefly(struct node *node, int flags, struct statx *status)
{
    int fd = node_may_be_backed(node) && !changes_content(flags) ? node_reach(node) : -1;
    if (fd < 0 || !node_may_open_briefly(node) || !is_plain_read(node, flags) ||
        read_status(fd, "", status) < 0 || !status_is_settled(status) || !may_read(fd, status))
        return false;
    backing_add(node, fd, status);
    return node->backing;
}

static struct open_reply attach_brief_handle(struct node *node)
{
    cache_note_read(node);
    node_open_briefly(node);
    return (struct open_reply){(uint64_t)handle_new(node, -1), FOPEN_PASSTHROUGH | FOPEN_NOFLUSH,
                               node->backing};
}

/* If the file is open already, the kernel must look its name up again. */
static int turn_to_own_version(struct subject *subject, struct statx *status)
{
    int fd = reach_own_version(subject, OP_WRITE);
    if (fd < 0 || fd == subject->fd)
        return MIN(fd, 0);
    subject->fd = fd;
    return subject->node->aside ? read_status(fd, "", status) : -ESTALE;
}

static int open_existing(const struct request *request, struct opening *opening)
{
    struct node *node = request->node;
    int flags = opening->flags;
    node_complete_handles(node);
    if (is_plain_read(node, flags) && !mappings_exist(node)) {
        opening->fd = node_open_by_name(node, flags & PASSED_FLAGS, &opening->status);
        if (opening->fd >= 0)
            return 0;
    }
    struct subject subject = {
        request->thread,           node, NULL, node_reach(node), .status = &opening->status,
        .creates = flags & O_CREAT};
    TRY(subject.fd < 0 ? subject.fd : read_status(subject.fd, "", &opening->status));
    TRY(judge_open(&subject, flags));
    int copy = changes_content(flags) ? -ENOTSUP : open_copy_of_secret(&subject);
    if (copy != -ENOTSUP) {
        opening->is_copy = true;
        return MIN(opening->fd = copy, 0);
    }
    TRY(changes_content(flags) ? turn_to_own_version(&subject, &opening->status) : 0);
    /* On an overlay the open itself breaks a hard link, and gives the file a new number. */
    if (changes_content(flags) && node->kind == VOLUME_LAYERED && opening->status.stx_nlink > 1 &&
        faccessat(subject.fd, "", W_OK, AT_EMPTY_PATH | AT_EACCESS) == 0)
        TRY(save_for_writing(&subject, flags) ?: read_status(subject.fd, "", &opening->status));
    TRY(opening->fd = mappings_reopen(node, subject.fd, flags & PASSED_FLAGS));
    return changes_content(flags) ? prepare_for_writing(&subject, opening) : 0;
}

/* The caller's shell opened it. The sandbox may do just what that descriptor allows. */
static int open_inherited(const struct request *request, int flags)
{
    int allowed = access_of(request->node->fd);
    if ((allowed != O_RDWR && (flags & O_ACCMODE) != allowed) || flags & OPEN_FOR_EXEC)
        return -EACCES;
    int fd = duplicate_descriptor(request->node->fd);
    TRY(fd);
    struct handle *handle = handle_new(request->node, fd);
    handle->writes = (flags & O_ACCMODE) != O_RDONLY;
    /* Output goes where the shell's own position is, in order with whatever else writes there. */
    handle->stream = allowed != O_RDONLY;
    handle->uses_pages = !handle->stream;
    const struct open_reply answer = {(uint64_t)handle,
                                      handle->stream ? FOPEN_DIRECT_IO | FOPEN_NONSEEKABLE : 0, 0};
    return reply(request, &answer, sizeof answer);
}

int serve_open(const struct request *request)
{
    int flags = (int)((const struct fuse_open_in *)request->body)->flags;
    if (request->node->inherited)
        return open_inherited(request, flags);
    struct node *node = request->node;
    CLEANUP(opening_close) struct opening opening = {.flags = flags, .fd = -1};
    bool brief = may_open_briefly(node, flags, &opening.status);
    int result = brief ? 0 : open_existing(request, &opening);
    if (result == 0 && !(flags & O_TRUNC))
        result = cache_check_at_open(node, &opening.status, request->thread);
    if (result < 0)
        return result == -EWOULDBLOCK && !(flags & O_NONBLOCK) ? TRY_LATER : result;
    const struct open_reply answer = brief ? attach_brief_handle(node) : attach_handle(node, &opening);
    return reply(request, &answer, sizeof answer);
}

/*
 * A backing file costs more than a few writes through the server do, and a thread that makes one file after
 * another writes little to each. A descriptor that cannot read cannot be mapped either.
 */
static bool is_likely_small(pid_t thread, int flags)
{
    static struct {
        pid_t thread;
        uint64_t at;
    } creations[RECENT_THREADS];
    uint64_t now = boot_microseconds();
    bool same = TAKE(creations[thread % RECENT_THREADS].thread, thread) == thread;
    bool soon = now - TAKE(creations[thread % RECENT_THREADS].at, now) < SUCCESSION_MICROSECONDS;
    return same && soon && (flags & O_ACCMODE) == O_WRONLY;
}

static int create_file(const struct subject *subject, bool nameless, struct opening *opening)
{
    int folder = node_enter(subject->node);
    TRY(folder < 0 ? folder : judge(subject, OP_CREATE));
    int flags = nameless ? O_TMPFILE | (opening->flags & O_EXCL) : O_CREAT | O_EXCL;
    struct view view = {.folder = folder, "."};
    TRY(nameless ? 0 : view_for_making(&view, subject, folder, OP_CREATE));
    opening->fd = openat(view.folder, view.name, (opening->flags & PASSED_FLAGS) | flags | O_CLOEXEC,
                         subject->status->stx_mode & ALLPERMS);
    if (opening->fd < 0)
        return -errno;
    opening->vetted = writes_need_judging(subject);
    opening->created = true;
    opening->likely_small = is_likely_small(subject->thread, opening->flags);
    return read_status(opening->fd, "", &opening->status);
}

/* It has the name that the kernel shows for it. */
static struct node *get_nameless(struct node *folder, const struct statx *status)
{
    AUTO_FREE char *name = format_text("#%llu", (unsigned long long)status->stx_ino);
    struct node *node = node_get(folder, name, status);
    node_unname(node);
    claim_if_temp(node);
    return node;
}

/* The name was made outside since the kernel looked for it. */
static struct node *open_instead(const struct request *request, const char *name, struct opening *opening,
                                 int *result)
{
    int folder = node_enter(request->node);
    struct view view;
    view_find(&view, request->node, folder, name);
    AUTO_CLOSE int found = folder < 0 ? -1 : open_name(view.folder, view.name);
    *result = -EWOULDBLOCK;
    if (found < 0 || read_status(found, "", &opening->status) < 0)
        return NULL;
    *result = -ESTALE;
    if (!S_ISREG(opening->status.stx_mode))
        return NULL;
    struct request inner = *request;
    inner.node = entry_get(request->node, name, &opening->status);
    node_hold(inner.node, TAKE(found, -1));
    *result = open_existing(&inner, opening) ?: read_status(opening->fd, "", &opening->status);
    if (*result == 0)
        return inner.node;
    node_release(inner.node, 1);
    return NULL;
}

int serve_create(const struct request *request)
{
    const struct fuse_create_in *wanted = request->body;
    bool nameless = request->header->opcode == FUSE_TMPFILE;
    const struct subject subject = {
        request->thread, request->node, nameless ? "#" : (const char *)(wanted + 1), -1,
        .status = &(struct statx){.stx_mode = S_IFREG | (wanted->mode & ALLPERMS)}};
    CLEANUP(opening_close) struct opening opening = {.flags = (int)wanted->flags, .fd = -1};
    use_umask(wanted->umask);
    int result = create_file(&subject, nameless, &opening);
    struct node *node = NULL;
    if (result == -EEXIST && !(opening.flags & O_EXCL))
        node = open_instead(request, subject.name, &opening, &result);
    else if (result == 0)
        node = nameless ? get_nameless(request->node, &opening.status)
                        : entry_created(request->node, subject.name, &opening.status);
    if (!node)
        return result == -EWOULDBLOCK ? TRY_LATER : result;
    struct {
        struct fuse_entry_out entry;
        struct open_reply file;
    } answer = {.file = attach_handle(node, &opening)};
    cache_describe_name(node, &opening.status, &answer.entry);
    return reply(request, &answer, sizeof answer);
}

int serve_flush(const struct request *request)
{
    const struct fuse_flush_in *closed = request->body;
    int result = draft_commit(request->thread, handle_of(closed->fh));
    saving_note_flush(request, handle_of(closed->fh));
    locks_drop(request->node, NULL, closed->lock_owner);
    return result;
}

int serve_release(const struct request *request)
{
    struct handle *handle = handle_of(((const struct fuse_release_in *)request->body)->fh);
    struct node *node = handle->node;
    struct handle **link = &node->handles;
    while (*link != handle)
        link = &(*link)->next;
    *link = handle->next;
    saving_note_close(handle);
    locks_drop(node, handle, 0);
    if (!node->handles)
        mappings_end(node);
    close_descriptor(&handle->fd);
    close_descriptor(&handle->draft);
    buffer_free(&handle->listing);
    free(handle);
    if (!backing_may_stay(node))
        node_drop_backing(node);
    node_release(node, 1);
    return 0;
}
