#include "fileserver/fuse/saving.h"

#include "fileserver/fuse/caching.h"
#include "fileserver/report.h"
#include "lib/base/clock.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/undo/saver.h"
#include "lib/vet/git/git.h"

#define QUIET_MICROSECONDS 500000

static struct saver saver;
static enum {
    UNDO_OFF,
    UNDO_UNOPENED, /* it waits for the first change, so that a start costs nothing */
    UNDO_OPEN
} state;
static bool is_unsettled; /* the saver has been told of a change in place, and not of its result */
static struct answer {
    uint64_t serial;
    const struct node *node;
    struct file_status status;
} last_answer;

void saving_configure(void)
{
    const strings *gates = &rules_now()->compiled.gates;
    if (undo_folder(gates) && state == UNDO_OPEN)
        saver_configure(&saver, gates);
    else if (undo_folder(gates))
        state = UNDO_UNOPENED;
}

static bool is_open(void)
{
    const strings *gates = &rules_now()->compiled.gates;
    if (state == UNDO_UNOPENED && undo_folder(gates) && saver_open(&saver, gates, NO_ERROR) == 0) {
        saver.is_ignored = git_ignores;
        state = UNDO_OPEN;
    }
    return state == UNDO_OPEN;
}

struct saver *saving_saver(void)
{
    return is_open() ? &saver : NULL;
}

bool saving_flush(bool now)
{
    /* The saver keeps in memory what amounts to no change, and need not be asked about that again. */
    static uint64_t offered;
    const struct journal *journal = &saver.run.history.journal;
    if (!now && journal->unwritten.length <= JOURNAL_BATCH_BYTES)
        return journal_end(journal) > offered;
    if (saver_has_unwritten(&saver) && (now ? saver_flush(&saver) : saver_write_journal(&saver)) < 0)
        return true;
    offered = journal_end(journal);
    return false;
}

void saving_end(void)
{
    if (state == UNDO_OPEN)
        saver_end(&saver);
}

static uint32_t number_of(const struct handle *handle)
{
    return handle ? handle->fd + 1 : 0;
}

static struct file_status status_of(const struct statx *status)
{
    return (struct file_status){.inode = status->stx_ino,
                                status->stx_size,
                                (int64_t)file_time(status->stx_mtime),
                                .mode = status->stx_mode,
                                status->stx_nlink};
}

static void describe(const struct subject *subject, struct buffer *path, struct changed_file *file)
{
    buffer_cut(path, 0);
    subject_path(subject, path);
    *file = (struct changed_file){.path = path->data};
    struct statx status, named;
    /* A node that has lost its name may stand for a file that still has it. */
    if (subject->name || subject->node->named || read_status(subject->fd, "", &status) < 0)
        return;
    file->status = status_of(&status);
    file->nameless = read_status(AT_FDCWD, path->data, &named) < 0 || named.stx_ino != status.stx_ino;
}

static bool is_followed(const struct handle *handle)
{
    return state == UNDO_OPEN && handle->writes && history_open_file(&saver.run.history, number_of(handle));
}

/* Then its close tells how it was left, and a change in place needs no record. */
static bool is_followed_node(struct node *node)
{
    bool followed = false;
    for (struct handle *handle = node->handles; handle; handle = handle->next) {
        followed |= is_followed(handle);
        /* It may have been closed, and not yet released. */
        handle->flushed.mode = 0;
    }
    return followed;
}

static void expect_close(struct node *node)
{
    for (struct handle *handle = node->handles; handle; handle = handle->next)
        handle->quiet_until = boot_microseconds() + QUIET_MICROSECONDS;
}

static struct handle *writer_of(const struct subject *subject)
{
    struct node *node = subject->name ? node_find(subject->node, subject->name) : subject->node;
    for (struct handle *handle = node ? node->handles : NULL; handle; handle = handle->next)
        if (handle->writes)
            return handle;
    return NULL;
}

int save_before(enum change_kind kind, enum operation operation, const struct subject *subject,
                const struct subject *to)
{
    static struct buffer paths[2];
    struct handle *writer = to ? writer_of(subject) : NULL;
    if (kind <= CHANGE_TRUNCATE)
        expect_close(subject->node);
    if (state == UNDO_OFF || subject->node->inherited || (subject->node->aside && !to) ||
        (kind == CHANGE_TIMES && subject->node->type == S_IFDIR) ||
        (IS_IN_PLACE(kind) && kind != CHANGE_WRITE && is_followed_node(subject->node)))
        return 0;
    struct file_change change = {kind, .handle = number_of(writer)};
    describe(subject, &paths[0], &change.file);
    if (to)
        describe(to, &paths[1], &change.to);
    change.file.has_writers = writer;
    change.file.vetted = to && place_of(to).state->flags & FILE_VETTED;
    struct save_outcome outcome = {.rule = RULE_UNDO_FAILED};
    is_unsettled |= IS_IN_PLACE(kind);
    int result = is_open() ? saver_prepare(&saver, &change, &outcome) : -ENOSPC;
    if (outcome.rule)
        report(&(struct finding){subject->thread, KIND_FILE, operation,
                                 result < 0 ? VERDICT_DENY : VERDICT_FLAG, SEVERITY_WARNING, outcome.rule,
                                 .target = change.file.path});
    return result;
}

void saving_settle(struct node *node)
{
    AUTO_BUFFER struct buffer path = {0};
    if (state != UNDO_OPEN || node->inherited)
        return;
    expect_close(node);
    if (is_followed_node(node) || !TAKE(is_unsettled, false))
        return;
    node_path(node, &path);
    saver_settle(&saver, path.data);
}

static void note(enum change_kind kind, struct node *node, const struct statx *status, struct handle *handle)
{
    static struct buffer path;
    if (node->inherited || node->aside || !is_open())
        return;
    struct file_change change = {kind, .handle = number_of(handle)};
    describe(&(struct subject){.node = node, .fd = handle ? handle->fd : -1}, &path, &change.file);
    change.file.status = status_of(status);
    if (kind == CHANGE_OPEN || status->stx_nlink)
        saver_note(&saver, &change, &(struct save_outcome){0});
}

void saving_note_made(struct node *node, const struct statx *status)
{
    note(CHANGE_MAKE, node, status, NULL);
}

void saving_note_open(struct handle *handle, const struct statx *status, bool created)
{
    note(created ? CHANGE_CREATE : CHANGE_OPEN, handle->node, status, handle);
    /* For `saving_hear_close`. */
    if (!created && is_followed(handle) && handle->node->parent)
        watch_tells_of_attributes(handle->node->parent);
}

void saving_note_status(const struct request *request, const struct statx *status)
{
    if (state == UNDO_OPEN && request->node->handles)
        last_answer = (struct answer){request->serial, request->node, status_of(status)};
}

static void read_flushed(struct handle *handle)
{
    struct stat status;
    /* The C library's call passes an empty path, which costs three times as much. */
    if (syscall(SYS_fstat, handle->fd, &status) == 0)
        handle->flushed = status_from_stat(&status, 0);
}

/* The release comes after the close has returned, when somebody else may have written already. */
void saving_note_flush(const struct request *request, struct handle *handle)
{
    if (!is_followed(handle))
        return;
    /* Whoever copies or unpacks sets the times last. Only a backing file is written with no request. */
    if (last_answer.serial + 1 == request->serial && last_answer.node == handle->node &&
        !handle->node->backing && !handle->vetted)
        handle->flushed = last_answer.status;
    else
        read_flushed(handle);
}

/* A mapping of the real file outlives its handle, and the server never hears of its end. */
void saving_note_mapping(struct node *node)
{
    for (struct handle *handle = node->handles; handle; handle = handle->next) {
        handle->mapped = true;
        if (node->backing && is_followed(handle) && access_of(handle->fd) == O_RDWR)
            saver_note(&saver, &(struct file_change){CHANGE_MAP, .handle = number_of(handle)},
                       &(struct save_outcome){0});
    }
}

/* The kernel closes a backing file after the handle's last flush, so then nothing has changed since that. */
void saving_hear_close(struct node *node)
{
    struct statx now;
    bool foreign = node->handles && read_status(node_descriptor(node), "", &now) == 0;
    for (const struct handle *handle = node->handles; handle && foreign; handle = handle->next)
        foreign = !handle->writes || (!handle->mapped && boot_microseconds() > handle->quiet_until &&
                                      (handle->flushed.size != now.stx_size ||
                                       handle->flushed.modified != (int64_t)file_time(now.stx_mtime)));
    for (struct handle *handle = node->handles; handle && foreign; handle = handle->next)
        handle->shared = true;
}

void saving_note_close(struct handle *handle)
{
    if (handle->writes)
        expect_close(handle->node);
    if (!is_followed(handle))
        return;
    if (handle->mapped || !handle->flushed.mode)
        read_flushed(handle);
    saver_note(&saver,
               &(struct file_change){CHANGE_CLOSE,
                                     {.status = handle->flushed, .shared = handle->shared},
                                     .handle = number_of(handle)},
               &(struct save_outcome){0});
}
