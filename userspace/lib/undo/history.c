#include "lib/undo/history.h"

#include <malloc.h>

#include "hash.h"

#define MAPPED_BYTES (256 << 10)
#define FIRST_TABLE_SIZE 1024
/* A call is over within this many seconds of its hook. */
#define LOOSE_SECONDS 1

/* The sandbox chooses the names, and must not choose their cells. */
static uint64_t hash_key;

static uint64_t hash_name(uint32_t folder, const char *text, size_t length)
{
    return hash_bytes(hash_key + folder, text, length);
}

static uint64_t hash_of_name(const struct history *history, uint32_t name)
{
    const char *text = history_text(history, name);
    return hash_name(name_at(history, name)->folder, text, strlen(text));
}

static uint64_t hash_of_file(const struct history *history, uint32_t file)
{
    return file_at(history, file)->identity;
}

#define FOREACH_CELL(cell, table, hash)                                                                      \
    for (uint32_t at = (hash), *cell; (cell = &(table)->cells[at & ((table)->size - 1)]); at++)

static void table_put(struct number_table *table, uint64_t hash, uint32_t number)
{
    FOREACH_CELL (cell, table, hash)
        if (!*cell) {
            *cell = number;
            table->used++;
            return;
        }
}

/* Keeps the numbers below `end`. */
static void table_rebuild(const struct history *history, struct number_table *table, size_t size, size_t end,
                          uint64_t (*hash_of)(const struct history *history, uint32_t number))
{
    const struct number_table old =
        TAKE(*table, ((struct number_table){.cells = allocate(size, sizeof *table->cells), size}));
    for (const uint32_t *cell = old.cells; cell < old.cells + old.size; cell++)
        if (*cell && *cell < end)
            table_put(table, hash_of(history, *cell), *cell);
    free(old.cells);
}

static void table_make_room(const struct history *history, struct number_table *table,
                            uint64_t (*hash_of)(const struct history *history, uint32_t number))
{
    if (table->used > table->size / 4 * 3)
        table_rebuild(history, table, 2 * (size_t)table->size, SIZE_MAX, hash_of);
}

void history_init(struct history *history)
{
    /* Fixed, so that a large array grows without a copy, and its memory is given back. */
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
    if (!hash_key)
        arc4random_buf(&hash_key, sizeof hash_key);
    *history = (struct history){
        .journal.fd = -1,
        .by_name = {.cells = allocate(FIRST_TABLE_SIZE, sizeof(uint32_t)), FIRST_TABLE_SIZE},
        .by_identity = {.cells = allocate(FIRST_TABLE_SIZE, sizeof(uint32_t)), FIRST_TABLE_SIZE}};
    vector_push(&history->names, (struct name){0});
    vector_push(&history->files, (struct file){0});
    buffer_add(&history->text, "", 1);
}

void history_clear(struct history *history)
{
    if (!history->names.items)
        return;
    journal_close(&history->journal);
    void *parts[] = {history->names.items,   history->files.items,       history->text.data,
                     history->by_name.cells, history->by_identity.cells, history->open.items,
                     history->indexes.items};
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        free(parts[part]);
    *history = (struct history){0};
}

struct history_mark history_mark(const struct history *history)
{
    return (struct history_mark){history->names.count, history->files.count, history->text.length};
}

static void blank(void *array, size_t from, size_t to)
{
    size_t page = getpagesize();
    char *start = (char *)array + from, *end = (char *)array + to;
    char *first = MIN(start + -(uintptr_t)start % page, end), *last = MAX(end - (uintptr_t)end % page, first);
    memset(start, 0, first - start);
    madvise(first, last - first, MADV_DONTNEED);
    memset(last, 0, end - last);
}

void history_unload(struct history *history, struct history_mark mark)
{
    table_rebuild(history, &history->by_name, history->by_name.size, mark.names, hash_of_name);
    table_rebuild(history, &history->by_identity, history->by_identity.size, mark.files, hash_of_file);
    blank(history->names.items, mark.names * sizeof(struct name), history->names.count * sizeof(struct name));
    blank(history->files.items, mark.files * sizeof(struct file), history->files.count * sizeof(struct file));
    blank(history->text.data, mark.text, history->text.length);
    history->unloaded = true;
}

void history_unload_name_table(struct history *history)
{
    free(history->by_name.cells);
    history->by_name =
        (struct number_table){.cells = allocate(FIRST_TABLE_SIZE, sizeof(uint32_t)), FIRST_TABLE_SIZE};
}

static uint64_t identity_of_status(const struct file_status *status)
{
    return status->inode ? hash_word(status->device * 0x100000001b3ULL, status->inode) ?: 1 : 0;
}

static uint32_t time_digest(const struct file_status *status)
{
    return hash_word(status->size >> 32, status->modified);
}

static uint32_t *identity_cell(const struct history *history, uint64_t identity)
{
    FOREACH_CELL (cell, &history->by_identity, identity)
        if (!*cell || file_at(history, *cell)->identity == identity)
            return cell;
    abort();
}

uint32_t history_find_file(const struct history *history, const struct file_status *status)
{
    return status->inode ? *identity_cell(history, identity_of_status(status)) : 0;
}

static void apply_status(struct history *history, uint32_t number, const struct file_status *status,
                         unsigned flags)
{
    struct file *file = file_at(history, number);
    file->flags = (file->flags & ~FILE_CONDITION) | (flags & FILE_CONDITION);
    file->mode = status->mode;
    file->size = status->size;
    file->time = flags & FILE_LOOSE_TIME ? status->changed / NANOSECONDS_PER_SECOND + LOOSE_SECONDS
                                         : time_digest(status);
    uint64_t identity = identity_of_status(status);
    if (!identity)
        return;
    uint32_t *cell = identity_cell(history, identity);
    file->identity = identity;
    history->by_identity.used += !TAKE(*cell, number);
    table_make_room(history, &history->by_identity, hash_of_file);
}

static void apply_name(struct history *history, const struct journal_record *record)
{
    vector_push(&history->names, (struct name){.folder = record->name, history->text.length});
    buffer_add(&history->text, record + 1, record->size);
    buffer_add(&history->text, "", 1);
    table_put(&history->by_name, hash_of_name(history, history->names.count - 1), history->names.count - 1);
    table_make_room(history, &history->by_name, hash_of_name);
}

static void apply_before(struct history *history, uint32_t number, uint32_t file)
{
    struct name *name = name_at(history, number);
    if (!history->keeps_first || !name->before)
        name->before = file;
    name->now = file;
    name->flags = (name->flags & ~NAME_UNCONFIRMED) | NAME_TOUCHED;
    file_at(history, file)->name = number;
}

static void apply_now(struct history *history, uint32_t number, uint32_t file, unsigned flags)
{
    struct name *name = name_at(history, number);
    name->now = file;
    name->flags = (name->flags & NAME_SKIPPED) | NAME_TOUCHED | flags;
    file_at(history, file)->name = number;
    file_at(history, file)->flags &= ~FILE_REMOVED;
}

static void apply_open(struct history *history, uint32_t file, uint32_t handle)
{
    vector_push(&history->open, (struct numbered){handle, file});
    file_at(history, file)->flags |= FILE_OPEN;
}

static void apply_file(struct history *history, const struct journal_record *record, uint64_t offset)
{
    const struct file_status *status = (const void *)(record + 1);
    uint32_t file = history->files.count;
    history->touched = true;
    vector_push(&history->files, (struct file){.record = offset / JOURNAL_ALIGNMENT, .flags = record->flags});
    apply_status(history, file, status, record->flags);
    if (record->name && record->flags & FILE_FOUND)
        apply_before(history, record->name, file);
    else if (record->name)
        apply_now(history, record->name, file, status->inode ? 0 : NAME_UNCONFIRMED);
    if (record->number)
        apply_open(history, file, record->number);
}

static void apply_close(struct history *history, uint32_t handle)
{
    uint32_t file = 0;
    for (size_t at = history->open.count; !file && at-- > 0;)
        if (history->open.items[at].value == handle) {
            file = history->open.items[at].number;
            history->open.items[at] = history->open.items[--history->open.count];
        }
    vector_foreach (open, &history->open)
        if (open->number == file)
            return;
    file_at(history, file)->flags &= ~FILE_OPEN;
}

static void apply_saved(struct history *history, uint32_t number, uint32_t name, unsigned how)
{
    struct file *file = file_at(history, number);
    int more = (how != 0) - ((file->flags & FILE_SAVED) != 0);
    file->flags = (file->flags & ~(FILE_SAVED | FILE_SYNCED)) | how;
    file->saved_as = name;
    history->saved_bytes += (uint64_t)more * history_first_status(history, number, NULL).space;
}

static void apply_index(struct history *history, uint32_t name, uint64_t digest)
{
    vector_foreach (index, &history->indexes)
        if (index->number == name) {
            index->value = digest;
            return;
        }
    vector_push(&history->indexes, (struct numbered){digest, name});
}

static void apply_end(struct history *history, uint32_t seconds)
{
    history->ended = seconds;
    while (history->open.count) {
        struct file *file = file_at(history, history->open.items[--history->open.count].number);
        file->flags = (file->flags & ~FILE_OPEN) | FILE_LOOSE;
        file->time = seconds + LOOSE_SECONDS;
    }
}

static bool is_valid(const struct history *history, const struct journal_record *record)
{
    unsigned kind = record->kind;
    size_t least = kind == RECORD_FILE || kind == RECORD_STATUS ? sizeof(struct file_status)
                   : kind == RECORD_INDEX                       ? sizeof(uint64_t)
                                                                : 0;
    bool needs_file =
        kind == RECORD_STATUS || kind == RECORD_OPEN || kind == RECORD_SAVED || kind == RECORD_UNSAVED;
    return record->size >= least && record->name < history->names.count &&
           record->file < history->files.count && (record->file || !needs_file) &&
           (record->size || kind != RECORD_NAME);
}

static void apply(struct history *history, const struct journal_record *record, uint64_t offset)
{
    struct name *name = name_at(history, record->name);
    const void *payload = record + 1;
    switch (record->kind) {
    case RECORD_NAME:
        return apply_name(history, record);
    case RECORD_FILE:
        return apply_file(history, record, offset);
    case RECORD_BEFORE:
        return apply_before(history, record->name, record->file);
    case RECORD_REMOVE:
        file_at(history, name->now)->flags |= FILE_REMOVED;
        file_at(history, TAKE(name->now, 0))->name = record->name;
        name->flags |= NAME_TOUCHED | NAME_UNCONFIRMED;
        break;
    case RECORD_NOW:
        return apply_now(history, record->name, record->file, record->flags);
    case RECORD_FORGET:
        file_at(history, name->now)->flags |= FILE_REMOVED;
        name->before = name->now = name->flags = 0;
        break;
    case RECORD_STATUS:
        apply_status(history, record->file, payload, record->flags);
        if (record->number)
            apply_close(history, record->number);
        break;
    case RECORD_OPEN:
        return apply_open(history, record->file, record->number);
    case RECORD_SAVED:
        return apply_saved(history, record->file, record->name, record->flags & FILE_SAVED);
    case RECORD_UNSAVED:
        return apply_saved(history, record->file, 0, 0);
    case RECORD_INDEX:
        return apply_index(history, record->name, *(const uint64_t *)payload);
    case RECORD_SKIPPED:
        name->flags |= NAME_SKIPPED;
        break;
    case RECORD_END:
        return apply_end(history, record->number);
    case RECORD_SEALED:
        history->sealed = true;
    }
}

void history_load(struct history *history, int journal)
{
    history->journal.fd = journal;
    const struct journal_record *record;
    while ((record = journal_read(&history->journal, history->journal.written)) &&
           is_valid(history, record)) {
        uint64_t offset = history->journal.written;
        history->journal.written += record_length(record);
        apply(history, record, offset);
    }
    /* It may hold the start of a record that is about to be written over. */
    history->journal.block.length = 0;
}

void history_add(struct history *history, struct journal_record record, const void *payload)
{
    uint64_t offset = journal_end(&history->journal);
    apply(history, journal_add(&history->journal, record, payload), offset);
}

uint32_t history_add_file(struct history *history, struct journal_record record,
                          const struct file_status *status, struct blob attributes)
{
    AUTO_BUFFER struct buffer both = {0};
    if (attributes.size) {
        buffer_add(&both, status, sizeof *status);
        buffer_add(&both, attributes.data, attributes.size);
    }
    record.size = sizeof *status + attributes.size;
    history_add(history, record, both.data ?: (const void *)status);
    return history->files.count - 1;
}

void history_set_status(struct history *history, uint32_t file, const struct file_status *status,
                        unsigned flags)
{
    history_add(history, (struct journal_record){.size = sizeof *status, RECORD_STATUS, flags, .file = file},
                status);
}

void history_close_file(struct history *history, uint32_t handle, const struct file_status *status,
                        unsigned flags)
{
    uint32_t file = history_open_file(history, handle);
    flags |= file_at(history, file)->flags & (FILE_WRITTEN | FILE_ALTERED);
    if (file)
        history_add(
            history,
            (struct journal_record){.size = sizeof *status, RECORD_STATUS, flags, .file = file, handle},
            status);
}

uint32_t history_name(struct history *history, uint32_t folder, const char *text, size_t length, bool adds)
{
    FOREACH_CELL (cell, &history->by_name, hash_name(folder, text, length)) {
        if (!*cell)
            break;
        const char *known = history_text(history, *cell);
        if (name_at(history, *cell)->folder == folder && strncmp(known, text, length) == 0 && !known[length])
            return *cell;
    }
    if (!adds)
        return 0;
    history_add(history, (struct journal_record){.size = length, RECORD_NAME, .name = folder}, text);
    return history->names.count - 1;
}

uint32_t history_find_path(struct history *history, const char *path, bool adds)
{
    uint32_t name = 0;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (!(name = history_name(history, name, path, length, adds)))
            break;
        path += length;
    }
    return name;
}

const char *history_text(const struct history *history, uint32_t name)
{
    return history->text.data + name_at(history, name)->text;
}

const char *history_path(const struct history *history, uint32_t name, struct buffer *path)
{
    size_t length = 0;
    for (uint32_t at = name; at; at = name_at(history, at)->folder)
        length += 1 + strlen(history_text(history, at));
    path->length = 0;
    char *end = buffer_room(path, length) + length;
    for (uint32_t at = name; at; at = name_at(history, at)->folder) {
        size_t size = strlen(history_text(history, at));
        end = (char *)memcpy(end - size, history_text(history, at), size) - 1;
        *end = '/';
    }
    buffer_cut(path, length);
    return path->data;
}

bool history_is_changed(const struct history *history, uint32_t number)
{
    const struct name *name = name_at(history, number);
    return name->before != name->now || file_at(history, name->now)->flags & (FILE_WRITTEN | FILE_ALTERED);
}

struct file_status history_first_status(struct history *history, uint32_t file, struct blob *attributes)
{
    const struct journal_record *record =
        file ? journal_read(&history->journal, (uint64_t)file_at(history, file)->record * JOURNAL_ALIGNMENT)
             : NULL;
    const struct file_status *status = record ? (const void *)(record + 1) : NULL;
    if (attributes)
        *attributes =
            status ? (struct blob){(void *)(status + 1), record->size - sizeof *status} : (struct blob){0};
    return status ? *status : (struct file_status){0};
}

bool history_matches(const struct history *history, uint32_t number, const struct file_status *status)
{
    const struct file *file = file_at(history, number);
    if (!number || (file->mode ^ status->mode) & S_IFMT)
        return false;
    if (file->flags & FILE_OPEN)
        return true;
    if (file->mode != status->mode && !(file->flags & FILE_LOOSE_MODE))
        return false;
    return S_ISDIR(status->mode) ||
           (file->flags & FILE_LOOSE_TIME
                ? status->changed / NANOSECONDS_PER_SECOND <= file->time
                : file->size == (uint32_t)status->size && file->time == time_digest(status));
}

uint32_t history_recognise(const struct history *history, uint32_t number, const struct file_status *status,
                           bool afterwards)
{
    uint32_t same = history_find_file(history, status);
    const struct name *name = name_at(history, number);
    const struct file *left = file_at(history, name->now);
    /* A new folder or link has no inode when its hook runs, and may get the number of one that is gone. */
    if (!left->identity && history_matches(history, name->now, status))
        return name->now;
    /* If no status is known of a file that has lost its name, this may be a new one with its inode. */
    const struct file *file = file_at(history, same);
    bool is_doubtful = file->flags & FILE_REMOVED && !(file->flags & FILE_MANY_NAMES) &&
                       file->name != number && name->now != same &&
                       (file->flags & (FILE_OPEN | FILE_LOOSE_TIME) || S_ISDIR(file->mode));
    if (!is_doubtful && history_matches(history, same, status))
        return same;
    /* An overlay may number a file anew when it is first changed, or read from the disk again. */
    bool is_vague =
        left->flags & FILE_OPEN ||
        (left->flags & FILE_LOOSE && (name->flags & NAME_UNCONFIRMED || !(left->flags & FILE_FOUND)));
    if ((afterwards || !is_vague) && history_matches(history, name->now, status))
        return name->now;
    /* It does the same to a folder that a rename failed to replace. */
    return S_ISDIR(status->mode) && name->flags & NAME_UNCONFIRMED && name->now &&
                   history_matches(history, name->before, status)
               ? name->before
               : 0;
}

uint32_t history_open_file(const struct history *history, uint32_t handle)
{
    for (size_t at = history->open.count; at-- > 0;)
        if (history->open.items[at].value == handle)
            return history->open.items[at].number;
    return 0;
}

uint64_t history_index_digest(const struct history *history, uint32_t name)
{
    vector_foreach (index, &history->indexes)
        if (index->number == name)
            return index->value;
    return 0;
}
