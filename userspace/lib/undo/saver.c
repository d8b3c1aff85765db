#include "lib/base/pattern.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/undo/operand.h"
#include "lib/undo/totals.h"
#include "record.h"

/* Some twenty million changes. It bounds the saver's memory. */
#define JOURNAL_BYTES_MAX (4ULL << 30)

static uint64_t run_number(const strings *gates, const char *key)
{
    return strtoull(gates_value(gates, UNDO_RUN_SECTION, key) ?: "", NULL, 10);
}

void saver_configure(struct saver *saver, const strings *gates)
{
    coverage_clear(&saver->coverage);
    coverage_read(&saver->coverage, gates);
    saver->allowance = run_number(gates, "size");
    vector_foreach (name, &saver->run.history.names)
        name->scratch = COVER_UNKNOWN;
}

static void begin(struct saver *saver, const strings *gates)
{
    struct run_header header = {
        copy_text(undo_folder(gates)), copy_text(gates_value(gates, UNDO_RUN_SECTION, "name")),
        copy_text(gates_value(gates, UNDO_RUN_SECTION, "workspace")),
        .started = (int64_t)run_number(gates, "started"), .keep = (int64_t)run_number(gates, "keep")};
    AUTO_STRINGS strings roots = gates_values(gates, UNDO_RUN_SECTION, "root");
    vector_foreach (root, &roots) {
        char *path = path_of_pattern(*root);
        if (path)
            vector_push(&header.roots, path);
    }
    run_begin(&saver->run, &header);
}

int saver_open(struct saver *saver, const strings *gates, struct error *error)
{
    *saver = (struct saver){0};
    int result = run_open(&saver->run, undo_folder(gates), RUN_LOCK, false, error);
    if (result < 0)
        run_close(&saver->run);
    /* A saver that was killed may have left a journal with no header. */
    if (result == -ENOENT || result == -EBADMSG)
        begin(saver, gates);
    else
        TRY(result);
    saver_configure(saver, gates);
    return 0;
}

void saver_close(struct saver *saver)
{
    run_close(&saver->run);
    buffer_free(&saver->last_path);
    buffer_free(&saver->ahead.text);
    free(saver->ahead.entries.items);
    free(saver->ahead.saved.items);
    free(saver->unsettled.items);
    free(saver->upper_copies.items);
    coverage_clear(&saver->coverage);
}

static void set_condition(struct saver *saver, uint32_t file, struct file_status status, unsigned flags,
                          int64_t time)
{
    struct history *history = &saver->run.history;
    unsigned old = file_at(history, file)->flags;
    status.changed = time ?: wall_nanoseconds();
    saver->must_write |= old & FILE_FOUND && flags & ~old & (FILE_WRITTEN | FILE_ALTERED);
    history_set_status(history, file, &status,
                       (old & ~FILE_LOOSE) | (old & FILE_FOUND ? flags : flags & FILE_LOOSE));
}

static void note_unsettled(struct saver *saver, const struct file_change *change,
                           const struct operand *operand)
{
    struct named_status unsettled = {operand->status, operand->name};
    unsettled.status.changed = change->time ?: wall_nanoseconds();
    if (saver->settles_later && operand->name)
        vector_push(&saver->unsettled, unsettled);
}

/* Where nothing is covered, a file matters only if it may have a covered name too, or has lost one. */
static bool matters_in_place(struct saver *saver, const struct file_change *change,
                             const struct operand *operand)
{
    const struct history *history = &saver->run.history;
    uint32_t known = history_find_file(history, &operand->status);
    if (history_matches(history, known, &operand->status) || (known && operand->given->nameless))
        return true;
    return !operand->given->nameless &&
           (operand->cover == COVER_FULL ||
            (change->kind <= CHANGE_TRUNCATE && operand->status.links > 1 && operand->location.folder >= 0));
}

static int change_in_place(struct saver *saver, const struct file_change *change, struct operand *operand,
                           struct save_outcome *outcome)
{
    static const unsigned conditions[] = {[CHANGE_WRITE] = FILE_WRITTEN | FILE_LOOSE_TIME,
                                          [CHANGE_TRUNCATE] = FILE_WRITTEN | FILE_LOOSE,
                                          [CHANGE_TIMES] = FILE_ALTERED | FILE_LOOSE_TIME,
                                          [CHANGE_MODE] = FILE_ALTERED | FILE_LOOSE_MODE};
    struct history *history = &saver->run.history;
    bool writes = change->kind <= CHANGE_TRUNCATE, nameless = operand->given->nameless;
    if (writes ? !S_ISREG(operand->status.mode)
               : !operand->status.mode || (change->kind == CHANGE_TIMES && S_ISDIR(operand->status.mode)))
        return 0;
    /* It has a name somewhere, and nothing says where. */
    if (!matters_in_place(saver, change, operand))
        return nameless && writes && operand->status.links && !history_find_file(history, &operand->status)
                   ? -ESTALE
                   : 0;
    uint32_t file = history_find_file(history, &operand->status);
    if (!nameless && (operand->cover == COVER_FULL || !history_matches(history, file, &operand->status)))
        file = operand_identify(saver, operand, true);
    TRY(operand_copy_up(saver, operand, &file));
    if (writes || file_at(history, file)->flags & FILE_LINKED)
        TRY(operand_keep(saver, operand, file, KEEP_BY_COPY));
    set_condition(saver, file, operand->status, conditions[change->kind], change->time);
    outcome->copied = writes;
    outcome->inode = operand->status.inode;
    if (change->kind != CHANGE_WRITE)
        note_unsettled(saver, change, operand);
    return 0;
}

static int remove_name(struct saver *saver, struct operand *operand, struct save_outcome *outcome)
{
    struct history *history = &saver->run.history;
    if (!operand->status.mode)
        return 0;
    /* It may have been moved there from a covered place, and then nothing else keeps it. */
    uint32_t file = history_find_file(history, &operand->status);
    if (operand->cover != COVER_FULL)
        return history_matches(history, file, &operand->status) && saver->moved_folder_out
                   ? operand_keep(saver, operand, file, KEEP_BY_LINK)
                   : 0;
    file = operand_identify(saver, operand, false);
    TRY(operand_keep(saver, operand, file, KEEP_BY_LINK));
    if (name_at(history, operand->name)->before && operand->location.folder >= 0)
        outcome->rule = saver_count_loss(saver, operand->name, true);
    operand_vacate(saver, operand);
    if (operand->location.folder >= 0 && saver->allowance)
        ahead_note_removal(saver, operand, file);
    return 0;
}

static void make_name(struct saver *saver, const struct file_change *change, struct operand *operand)
{
    struct history *history = &saver->run.history;
    if (operand->cover != COVER_FULL)
        return;
    bool opens = change->kind == CHANGE_CREATE, is_there = operand->status.inode;
    operand->status.changed = change->time ?: wall_nanoseconds();
    uint32_t name = operand_name(saver, operand);
    ADD_FILE(history, &operand->status, .flags = is_there ? 0 : FILE_LOOSE, name,
             .number = opens ? change->handle : 0);
    /* A new folder holds no marker and no mount, so it needs no look. */
    name_at(history, name)->scratch = S_ISDIR(operand->status.mode) ? COVER_FULL : COVER_UNKNOWN;
    name_at(history, name)->device = name_at(history, operand->folder)->device;
    if (!is_there)
        note_unsettled(saver, change, operand);
}

static void open_file(struct saver *saver, const struct file_change *change, struct operand *operand)
{
    struct history *history = &saver->run.history;
    uint32_t file = history_find_file(history, &operand->status);
    if (operand->cover == COVER_FULL && !operand->given->nameless)
        file = operand_identify(saver, operand, false);
    else if (!history_matches(history, file, &operand->status))
        return;
    RECORD(history, RECORD_OPEN, .file = file, change->handle);
    if ((file_at(history, file)->flags & (FILE_FOUND | FILE_WRITTEN)) == FILE_FOUND)
        set_condition(saver, file, operand->status, FILE_WRITTEN, change->time);
}

static void use_handle(struct saver *saver, const struct file_change *change)
{
    struct history *history = &saver->run.history;
    struct file_status status = change->file.status;
    status.inode = 0;
    status.changed = change->time;
    /* No file has this size, so it counts as changed by somebody else. */
    if (change->file.shared)
        status.size = UINT64_MAX;
    uint32_t mapped = change->kind == CHANGE_MAP ? history_open_file(history, change->handle) : 0;
    if (change->kind == CHANGE_CLOSE)
        history_close_file(history, change->handle, &status,
                           change->file.rough && !change->file.shared ? FILE_LOOSE_TIME : 0);
    else if (mapped)
        RECORD(history, RECORD_OPEN, .file = mapped);
}

static void note_skipped(struct saver *saver, uint32_t folder)
{
    struct history *history = &saver->run.history;
    while (name_at(history, name_at(history, folder)->folder)->scratch == COVER_SKIPPED)
        folder = name_at(history, folder)->folder;
    if (name_at(history, folder)->scratch == COVER_SKIPPED &&
        !(name_at(history, folder)->flags & NAME_SKIPPED))
        RECORD(history, RECORD_SKIPPED, .name = folder);
}

static int move_name(struct saver *saver, const struct file_change *change, struct operand *from, bool looks,
                     struct save_outcome *outcome)
{
    AUTO_OPERAND struct operand to = NO_OPERAND;
    TRY(operand_open(saver, &change->to, looks, &to));
    TRY(saver_move(saver, change, from, &to));
    if (looks && from->name && name_at(&saver->run.history, from->name)->before &&
        change->kind == CHANGE_RENAME)
        outcome->rule = saver_count_loss(saver, from->name, false);
    if (to.name)
        coverage_note_name(&saver->coverage, &saver->run, to.name, change->time ?: wall_nanoseconds());
    return 0;
}

/*
 * The kernel goes on giving each upper copy the number of its lower file. With no name to tell them apart,
 * all of them count as open until the run ends.
 */
static bool reaches_upper_copies(struct saver *saver, const struct operand *operand)
{
    struct history *history = &saver->run.history;
    uint32_t lower = history_find_file(history, &operand->status);
    bool reaches = false;
    vector_foreach (copy, &saver->upper_copies) {
        reaches |= copy->value == lower;
        if (copy->value == lower && !(file_at(history, copy->number)->flags & FILE_OPEN))
            RECORD(history, RECORD_OPEN, .file = copy->number);
    }
    return reaches;
}

static int take_change(struct saver *saver, const struct file_change *change, bool looks,
                       struct save_outcome *outcome)
{
    AUTO_OPERAND struct operand operand = NO_OPERAND;
    TRY(operand_open(saver, &change->file, looks, &operand));
    if (change->file.nameless && !HAS_TWO_NAMES(change->kind) && reaches_upper_copies(saver, &operand))
        return 0;
    if (operand.cover != COVER_FULL) {
        note_skipped(saver, operand.folder);
        outcome->passed_over = !saver->moved_folder_out && !change->file.nameless &&
                               coverage_passes_over(&saver->coverage, &saver->run, operand.folder);
    }
    if (IS_IN_PLACE(change->kind))
        return change_in_place(saver, change, &operand, outcome);
    if (HAS_TWO_NAMES(change->kind))
        return move_name(saver, change, &operand, looks, outcome);
    if (change->kind == CHANGE_REMOVE)
        return remove_name(saver, &operand, outcome);
    if (change->kind == CHANGE_OPEN) {
        open_file(saver, change, &operand);
        return 0;
    }
    make_name(saver, change, &operand);
    if (operand.name)
        coverage_note_name(&saver->coverage, &saver->run, operand.name, operand.status.changed);
    return 0;
}

static bool is_full(const struct saver *saver)
{
    return saver->allowance && journal_end(&saver->run.history.journal) > JOURNAL_BYTES_MAX;
}

int saver_prepare(struct saver *saver, const struct file_change *change, struct save_outcome *outcome)
{
    const struct history *history = &saver->run.history;
    size_t files = history->files.count;
    uint64_t saved = history->saved_bytes;
    *outcome = (struct save_outcome){0};
    saver->ahead.saved.count = 0;
    if (change->kind != CHANGE_REMOVE)
        ahead_end(saver);
    int result = is_full(saver) ? -EDQUOT : take_change(saver, change, true, outcome);
    /* On a full disk, the sandbox may still change and remove what it made. */
    if (result == 0 &&
        (TAKE(saver->must_write, false) || history->files.count != files || history->saved_bytes != saved))
        result = saver_write_journal(saver);
    if (result == 0 || result == -ENOTEMPTY)
        return result;
    *outcome = (struct save_outcome){.rule = result == -EDQUOT   ? RULE_UNDO_SIZE
                                             : result == -ENOSPC ? RULE_UNDO_DISK
                                                                 : RULE_UNDO_FAILED};
    return -ENOSPC;
}

void saver_note(struct saver *saver, const struct file_change *change, struct save_outcome *outcome)
{
    *outcome = (struct save_outcome){0};
    if (is_full(saver))
        return;
    if (change->kind >= CHANGE_MAP)
        use_handle(saver, change);
    else
        take_change(saver, change, false, outcome);
}

int saver_take_open_file(struct saver *saver, const char *path, struct save_outcome *outcome)
{
    struct file_change change = {CHANGE_WRITE, .file.path = path};
    TRY(saver_prepare(saver, &change, outcome));
    change.kind = CHANGE_OPEN;
    return outcome->copied ? take_change(saver, &change, true, outcome) : 0;
}

void saver_settle(struct saver *saver, const char *path)
{
    struct history *history = &saver->run.history;
    const struct changed_file given = {.path = path};
    AUTO_OPERAND struct operand operand = NO_OPERAND;
    uint32_t name = history_find_path(history, path, false), file = name_at(history, name)->now;
    if (file_at(history, file)->flags & FILE_LOOSE && operand_open(saver, &given, true, &operand) == 0 &&
        history_recognise(history, name, &operand.status, true) == file)
        set_condition(saver, file, operand.status, 0, 0);
}

bool saver_settle_later(struct saver *saver)
{
    struct history *history = &saver->run.history;
    AUTO_BUFFER struct buffer path = {0};
    AUTO_FREE bool *waits = allocate(history->names.count, sizeof *waits);
    size_t kept = saver->unsettled.count;
    /* The last change to each name is the one to wait for. */
    for (size_t at = kept; at-- > 0;) {
        const struct named_status told = saver->unsettled.items[at];
        AUTO_LOCATION struct location location = NO_LOCATION;
        struct file_status now;
        if (TAKE(waits[told.name], true) ||
            !(file_at(history, name_at(history, told.name)->now)->flags & FILE_LOOSE) ||
            location_open(&location, history_path(history, told.name, &path), 0) < 0 ||
            location_status(&location, &now) < 0)
            continue;
        bool shows = now.mode && (now.mode != told.status.mode ||
                                  (!S_ISDIR(now.mode) && now.modified != told.status.modified));
        if (shows || wall_nanoseconds() > told.status.changed + NANOSECONDS_PER_SECOND)
            saver_settle(saver, path.data);
        else
            saver->unsettled.items[--kept] = told;
    }
    saver->unsettled.count -= kept;
    if (saver->unsettled.count)
        memmove(saver->unsettled.items, saver->unsettled.items + kept,
                saver->unsettled.count * sizeof *saver->unsettled.items);
    return saver->unsettled.count;
}

bool saver_has_unwritten(const struct saver *saver)
{
    const struct history *history = &saver->run.history;
    if (!history->touched || !history->journal.unwritten.length)
        return false;
    bool is_due = saver->run.files >= 0 || history->journal.unwritten.length > JOURNAL_BATCH_BYTES;
    for (uint32_t name = history->names.count; !is_due && --name;)
        is_due = history_is_changed(history, name);
    return is_due;
}

int saver_flush(struct saver *saver)
{
    if (saver->run.files < 0 && !saver_has_unwritten(saver))
        return 0;
    TRY(saver_write_journal(saver));
    /* So that a power cut takes seconds of it, and not half a minute. */
    sync_file_range(saver->run.history.journal.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

void saver_end(struct saver *saver)
{
    RECORD(&saver->run.history, RECORD_END, .number = time(NULL));
    if (saver_flush(saver) < 0 || saver->run.files < 0)
        return;
    FOREACH_NAME (name, &saver->run.history)
        if (name_needs_look(&saver->run.history, name))
            return;
    /* It spares the client reading all of it again. */
    run_write_totals(&saver->run, &(struct run_totals){0});
}

int saver_note_presence(struct saver *saver, const char *path, bool departs)
{
    const struct changed_file given = {.path = path};
    AUTO_OPERAND struct operand operand = NO_OPERAND;
    TRY(operand_open(saver, &given, true, &operand));
    if (operand.status.mode)
        operand_identify(saver, &operand, true);
    if (!departs)
        return 0;
    saver_set_name(saver, operand_name(saver, &operand), 0, COVER_FULL, false);
    return saver_write_journal(saver);
}

void saver_note_arrival(struct saver *saver, const char *path, const struct file_status *status)
{
    struct history *history = &saver->run.history;
    uint32_t file = history_find_file(history, status);
    if (!history_matches(history, file, status) || S_ISDIR(status->mode))
        file = ADD_FILE(history, status);
    saver_set_name(saver, history_find_path(history, path, true), file, COVER_FULL, true);
}

void saver_note_status(struct saver *saver, const char *path)
{
    struct history *history = &saver->run.history;
    AUTO_LOCATION struct location location = NO_LOCATION;
    struct file_status status;
    uint32_t file = name_at(history, history_find_path(history, path, false))->now;
    if (file && location_open(&location, path, 0) == 0 && location_status(&location, &status) == 0)
        set_condition(saver, file, status, 0, 0);
}
