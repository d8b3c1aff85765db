#include "lib/undo/operand.h"

#include <linux/magic.h>

#include "lib/undo/git_index.h"
#include "lib/undo/saved_files.h"

/* A file that only moves is not lost, but a copy keeps it from whatever others do to it afterwards. */
#define SPARE_FILES_MAX 1000
#define SPARE_BYTES_MAX (64 << 20)

/* Most changes are in the folder of the last one. */
static uint32_t find_folder(struct saver *saver, const char *path, size_t length)
{
    struct buffer *last = &saver->last_path;
    if (!last->data || length != last->length || memcmp(path, last->data, length) != 0) {
        buffer_cut(last, 0);
        buffer_add(last, path, length);
        saver->last_folder = history_find_path(&saver->run.history, last->data, true);
    }
    return saver->last_folder;
}

int operand_open(struct saver *saver, const struct changed_file *given, bool looks, struct operand *operand)
{
    const char *slash = strrchr(given->path, '/');
    *operand = (struct operand){.location = NO_LOCATION,
                                given->status,
                                given,
                                slash + 1,
                                find_folder(saver, given->path, slash - given->path)};
    operand->cover = cover_of_name(&saver->coverage, &saver->run, operand->folder, operand->text);
    operand->status.device = device_of_folder(&saver->coverage, &saver->run, operand->folder);
    if (!looks || given->nameless)
        return 0;
    uint64_t device = TAKE(operand->status, (struct file_status){0}).device;
    int result = location_open(&operand->location, given->path, 0)
                     ?: location_status(&operand->location, &operand->status);
    operand->status.device = device;
    /* The path leads elsewhere, as it does under a later mount. */
    if (given->status.inode && operand->cover == COVER_FULL && !S_ISDIR(given->status.mode) &&
        operand->status.inode != given->status.inode && operand->status.modified != given->status.modified &&
        !(operand->status.mode && location_is_on(&operand->location, OVERLAYFS_SUPER_MAGIC)))
        return -ESTALE;
    return result == -ENOENT ? 0 : result;
}

void operand_close(struct operand *operand)
{
    location_close(&operand->location);
}

uint32_t operand_name(struct saver *saver, struct operand *operand)
{
    if (!operand->name)
        operand->name =
            history_name(&saver->run.history, operand->folder, operand->text, strlen(operand->text), true);
    return operand->name;
}

static bool is_seen(const struct operand *operand)
{
    return operand->location.folder >= 0;
}

static uint32_t add_found(struct stored_run *run, const struct operand *operand, uint32_t name,
                          bool needs_attributes)
{
    AUTO_BUFFER struct buffer attributes = {0};
    /* A file that is only linked keeps its own. Another filesystem may not take them. */
    needs_attributes |=
        operand->status.links != 1 || S_ISDIR(operand->status.mode) || operand->status.device != run->device;
    if (needs_attributes)
        attributes_read(&operand->location, &attributes);
    bool shared = operand->status.links > 1 && !S_ISDIR(operand->status.mode);
    unsigned flags =
        FILE_FOUND | (needs_attributes ? FILE_HAS_ATTRIBUTES : 0) | (shared ? FILE_MANY_NAMES : 0);
    return history_add_file(&run->history, (struct journal_record){.kind = RECORD_FILE, flags, name},
                            &operand->status, (struct blob){attributes.data, attributes.length});
}

static uint32_t recognise(struct history *history, const struct operand *operand)
{
    uint32_t file = history_recognise(history, operand->name, &operand->status, false);
    if (!file)
        return 0;
    const struct file *known = file_at(history, file);
    if (is_seen(operand) &&
        (known->flags & FILE_LOOSE || history_find_file(history, &operand->status) != file))
        history_set_status(history, file, &operand->status, known->flags & ~FILE_LOOSE);
    return file;
}

static bool is_refreshed_index(const struct history *history, const struct operand *operand)
{
    uint64_t digest = history_index_digest(history, operand->name);
    return digest && digest == git_index_digest(&operand->location);
}

static bool is_amended(const struct history *history, const struct operand *operand)
{
    uint32_t file = name_at(history, operand->name)->now;
    return operand->given->vetted && file && !(file_at(history, file)->flags & FILE_FOUND);
}

uint32_t operand_identify(struct saver *saver, struct operand *operand, bool needs_attributes)
{
    struct history *history = &saver->run.history;
    uint32_t name = operand_name(saver, operand), file = recognise(history, operand);
    bool touched = name_at(history, name)->flags & NAME_TOUCHED;
    /* It was found for a removal that did not happen, and nothing is kept of its attributes. */
    if (needs_attributes && is_seen(operand) &&
        (file_at(history, file)->flags & (FILE_FOUND | FILE_HAS_ATTRIBUTES | FILE_SAVED)) == FILE_FOUND)
        file = 0;
    if (!file &&
        (!is_seen(operand) || is_refreshed_index(history, operand) || is_amended(history, operand))) {
        file = ADD_FILE(history, &operand->status, .name = name);
    } else if (!file) {
        file = add_found(&saver->run, operand, name, needs_attributes);
    } else if (!touched && file_at(history, file)->flags & FILE_FOUND) {
        RECORD(history, RECORD_BEFORE, .name = name, .file = file);
    }
    const struct name *known = name_at(history, name);
    if (known->now != file || known->flags & NAME_UNCONFIRMED || operand->cover != COVER_FULL)
        saver_set_name(saver, name, file, operand->cover, true);
    return file;
}

uint32_t operand_adopt(struct saver *saver, struct operand *operand)
{
    struct history *history = &saver->run.history;
    uint32_t file = recognise(history, operand);
    /* Its other names may be covered. */
    if (!file && is_seen(operand) && operand->status.links > 1 && !S_ISDIR(operand->status.mode))
        file = add_found(&saver->run, operand, 0, true);
    return file ?: ADD_FILE(history, &operand->status);
}

static bool makes_room(const struct saver *saver, int result)
{
    return (result == -ENOSPC || result == -EDQUOT) && undo_store_prune_oldest(saver->run.header.folder);
}

int saver_write_journal(struct saver *saver)
{
    time_t now = time(NULL);
    if (saver->allowance && TAKE(saver->room_checked, now) != now)
        undo_store_make_room(saver->run.header.folder);
    int result;
    do
        result = saver->run.files < 0 ? run_create(&saver->run) : journal_flush(&saver->run.history.journal);
    while (makes_room(saver, result));
    return result == -EDQUOT ? -ENOSPC : result;
}

static int save(struct saver *saver, const struct operand *operand, uint32_t file, bool links)
{
    struct stored_run *run = &saver->run;
    TRY(run->files < 0 ? saver_write_journal(saver) : 0);
    /* What is linked is copied from the store, since it may have no other name. */
    struct saved_file linked;
    const struct location *from = &operand->location;
    if (file_at(&run->history, file)->flags & FILE_LINKED) {
        saved_file_find(run, file, &linked);
        from = &linked.location;
    }
    const struct file_status status = history_first_status(&run->history, file, NULL);
    uint32_t name = operand->name ?: file_at(&run->history, file)->name;
    int result;
    do
        result = saved_file_add(run, file, name, from, &status, links);
    while (makes_room(saver, result));
    return result == -EDQUOT ? -ENOSPC : result;
}

/* Whoever has it open would see the link, and could write to what is saved. */
static bool is_in_use(const struct saver *saver, const struct operand *operand)
{
    return S_ISREG(operand->status.mode) && operand->status.space <= SPARE_BYTES_MAX &&
           (saver->knows_users ? operand->given->in_use
                               : saver->allowance && location_is_in_use(&operand->location));
}

int operand_keep(struct saver *saver, const struct operand *operand, uint32_t file, enum keeping keeping)
{
    const struct history *history = &saver->run.history;
    unsigned flags = file_at(history, file)->flags;
    uint64_t size = operand->status.space;
    if (!(flags & FILE_FOUND) || S_ISDIR(operand->status.mode) ||
        (!is_seen(operand) && !(flags & FILE_LINKED)))
        return 0;
    bool fits = !saver->allowance || history->saved_bytes + size <= saver->allowance;
    if (keeping == KEEP_IF_CHEAP) {
        if (!(flags & FILE_SAVED) && fits && saver->spare_copies.files < SPARE_FILES_MAX &&
            saver->spare_copies.bytes + size <= MIN(SPARE_BYTES_MAX, saver->allowance / 16)) {
            saver->spare_copies.files++;
            saver->spare_copies.bytes += size;
            saved_file_add(&saver->run, file, operand->name, &operand->location, &operand->status, false);
        }
        return 0;
    }
    if (!(flags & FILE_SAVED) && !fits)
        return -EDQUOT;
    /* A link is safe only if no other name can reach the content. */
    bool links = keeping == KEEP_BY_LINK && operand->status.links == 1 &&
                 (flags & FILE_COPIED || !is_in_use(saver, operand));
    if (!(flags & FILE_SAVED) || (flags & FILE_LINKED && !links))
        TRY(save(saver, operand, file, links));
    return saver_sync_file(saver, operand, file);
}

int operand_copy_up(struct saver *saver, struct operand *operand, uint32_t *file)
{
    struct file_status copy = operand->status;
    if (copy.links < 2 || S_ISDIR(copy.mode) || !is_seen(operand) ||
        !location_copy_up(&operand->location, &copy) || copy.inode == operand->status.inode)
        return 0;
    TRY(operand_keep(saver, operand, *file, KEEP_BY_COPY));
    operand->status = copy;
    uint32_t lower = TAKE(*file, ADD_FILE(&saver->run.history, &copy, .name = operand->name));
    vector_push(&saver->upper_copies, (struct numbered){lower, *file});
    return 0;
}

int saver_sync_file(struct saver *saver, const struct operand *beside, uint32_t file)
{
    /* A power cut takes all of a workspace that is in memory. */
    if (file_at(&saver->run.history, file)->flags & FILE_SYNCED ||
        location_is_on(&beside->location, TMPFS_MAGIC))
        return 0;
    return saved_file_sync(&saver->run, file);
}

void saver_set_name(struct saver *saver, uint32_t name, uint32_t file, enum cover cover, bool confirmed)
{
    struct history *history = &saver->run.history;
    RECORD(history, RECORD_NOW, .name = name, .file = file,
           .flags = (confirmed ? 0 : NAME_UNCONFIRMED) | (cover == COVER_FULL ? 0 : NAME_UNCOVERED));
    /* If it is a folder, it may be another one now. */
    name_at(history, name)->scratch = COVER_UNKNOWN;
}

void operand_vacate(struct saver *saver, const struct operand *operand)
{
    if (operand->status.links > 1 && !S_ISDIR(operand->status.mode))
        saver_set_name(saver, operand->name, 0, COVER_FULL, false);
    else
        RECORD(&saver->run.history, RECORD_REMOVE, .name = operand->name);
}
