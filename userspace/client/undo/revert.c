#include "client/undo/steps.h"

#define UNLOADED_TOGETHER 8192

static void forget(struct reverting *reverting, uint32_t name)
{
    struct journal *journal = &reverting->run->history.journal;
    RECORD(&reverting->run->history, RECORD_FORGET, .name = name);
    VERDICT(&reverting->run->history, name) = NOT_CHOSEN;
    if (journal->unwritten.length > JOURNAL_BATCH_BYTES && saver_write_journal(reverting->recorder) == 0)
        journal_flush(journal);
}

static int clear_name(struct reverting *reverting, uint32_t name)
{
    struct history *history = &reverting->run->history;
    uint32_t before = name_at(history, name)->before;
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    bool is_absent = VERDICT(history, name) == AS_LEFT && !name_at(history, name)->now;
    int result = is_absent ? -ENOENT : live_open(history, name, S_IWUSR, &live);
    bool was_folder = S_ISDIR(live.status.mode);
    if (result < 0 && result != -ENOENT)
        return result;
    if (live.status.mode && (!before || was_folder != S_ISDIR(file_at(history, before)->mode))) {
        /* Somebody may have saved it since it was judged. */
        if (!reverting->force && judge_name(reverting->run, name, &live) == CHANGED_SINCE)
            return -ESTALE;
        TRY(announce(reverting, CHANGE_REMOVE, &live));
        if (before) {
            RECORD(history, RECORD_REMOVE, .name = name);
            journal_flush(&history->journal);
        }
        result = unlinkat(live.location.folder, live.location.name, was_folder ? AT_REMOVEDIR : 0) < 0
                     ? -errno
                     : 0;
        /* A new folder stays for whatever others, or a skipped folder, have in it. */
        if (result < 0 && (before || (result != -ENOTEMPTY && result != -EEXIST)))
            return result;
        if (result < 0 && !(name_at(history, name)->flags & NAME_UNCOVERED))
            return (VERDICT(history, name) = NOT_CHOSEN);
        *(was_folder ? &reverting->folders : &reverting->removed) += !before && result == 0;
    }
    if (!before)
        forget(reverting, name);
    /* It is made again if somebody else's file is to be put back in it. */
    if (!before && was_folder)
        VERDICT(history, name) = AS_BEFORE;
    return 0;
}

/* A folder above it may be one that the sandbox made, or with --force one that somebody else removed. */
static int open_for_restoring(struct reverting *reverting, uint32_t name, struct live_name *live)
{
    struct history *history = &reverting->run->history;
    int result;
    while ((result = live_open(history, name, S_IWUSR, live)) == -ENOENT) {
        uint32_t folder = name_at(history, name)->folder;
        while ((result = live_open(history, folder, S_IWUSR, live)) == -ENOENT)
            folder = name_at(history, folder)->folder;
        TRY(result);
        bool uncovered = name_at(history, name)->flags & NAME_UNCOVERED;
        if (live->status.mode || !(reverting->force || uncovered || VERDICT(history, folder) == AS_BEFORE))
            return -ENOENT;
        if (mkdirat(live->location.folder, live->location.name, ACCESSPERMS) < 0)
            return -errno;
        TRY(announce_made(reverting, live));
    }
    return result;
}

static int restore_folder(struct reverting *reverting, uint32_t name, struct live_name *live)
{
    struct history *history = &reverting->run->history;
    if (S_ISDIR(live->status.mode))
        return 0;
    /* It gets its mode once it is filled. */
    const struct file_status made = {.mode = S_IFDIR};
    ADD_FILE(history, &made, .flags = FILE_LOOSE_MODE, name);
    journal_flush(&history->journal);
    return mkdirat(live->location.folder, live->location.name, S_IRWXU) < 0 ? -errno
                                                                            : announce_made(reverting, live);
}

/* Gives the file the draft's name beside its place, unless it can go there straight from the store. */
static int fetch(struct reverting *reverting, uint32_t file, const struct location *draft,
                 struct saved_file *saved)
{
    struct stored_run *run = reverting->run;
    struct history *history = &run->history;
    const struct file_status first = history_first_status(history, file, NULL);
    AUTO_LIVE struct live_name holder = NO_LIVE_NAME;
    unlinkat(draft->folder, draft->name, 0);
    if (reverting->homes[file] && live_open(history, reverting->homes[file], 0, &holder) == 0 &&
        linkat(holder.location.folder, holder.location.name, draft->folder, draft->name, 0) == 0)
        return 0;
    reverting->copied = true;
    return is_in_store(run, file) ? file_copy(&saved->location, &first, draft) : -ENODATA;
}

/* The recorder is told first, so that --redo knows of it after a kill too. */
static int install(struct reverting *reverting, uint32_t file, struct live_name *from, struct live_name *to)
{
    TRY(restore_attributes(reverting, file, from));
    to->status = from->status;
    to->status.device = to->location.device;
    saver_note_arrival(reverting->recorder, to->path.data, &to->status);
    TRY(saver_write_journal(reverting->recorder));
    return renameat(from->location.folder, from->location.name, to->location.folder, to->location.name) < 0
               ? -errno
               : 0;
}

static int restore_file(struct reverting *reverting, uint32_t name, struct live_name *live)
{
    struct stored_run *run = reverting->run;
    struct history *history = &run->history;
    uint32_t file = name_at(history, name)->before;
    enum name_verdict verdict = judge_name(run, name, live);
    if (verdict == AS_BEFORE)
        return 0;
    if (verdict == CHANGED_SINCE && !reverting->force)
        return -ESTALE;
    struct saved_file saved;
    saved_file_find(run, file, &saved);
    struct live_name draft = {.location = {live->location.folder, .name = DRAFT_NAME, .locked_mode = -1}};
    struct live_name stored = {.location = saved.location};
    unsigned flags = file_at(history, file)->flags;
    /* From another filesystem it would be announced with a number that is some other file's here. */
    bool direct = flags & FILE_SAVED && live->location.device == run->device &&
                  location_status(&stored.location, &stored.status) == 0 && stored.status.mode &&
                  !reverting->homes[file] && !(reverting->needs[file] & NEED_LATER);
    if (!direct)
        TRY(fetch(reverting, file, &draft.location, &saved));
    int result = (live->status.mode ? announce(reverting, CHANGE_REMOVE, live) : 0)
                     ?: install(reverting, file, direct ? &stored : &draft, live);
    if (result == 0 && direct)
        RECORD(history, RECORD_UNSAVED, .file = file);
    else if (result == -EXDEV && direct)
        result = fetch(reverting, file, &draft.location, &saved) ?: install(reverting, file, &draft, live);
    /* A rename between two names of one file leaves both. */
    if (result < 0 || !direct)
        unlinkat(live->location.folder, DRAFT_NAME, 0);
    return result;
}

/* A copy now stands for the file that was found. What the sandbox made of that may still lie at another name.
 */
static void part_from_copy(struct history *history, uint32_t file, uint32_t restored)
{
    uint32_t name = file_at(history, file)->name;
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    if (name != restored && name_at(history, name)->now == file && live_open(history, name, 0, &live) == 0 &&
        history_matches(history, file, &live.status))
        ADD_FILE(history, &live.status, .name = name);
}

static int restore_name(struct reverting *reverting, uint32_t name)
{
    struct history *history = &reverting->run->history;
    uint32_t file = name_at(history, name)->before;
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    TRY(open_for_restoring(reverting, name, &live));
    if (S_ISDIR(file_at(history, file)->mode))
        return restore_folder(reverting, name, &live);
    TRY(restore_file(reverting, name, &live));
    if (history_find_file(history, &live.status) != file)
        part_from_copy(history, file, name);
    if (file_at(history, file)->flags & FILE_MANY_NAMES)
        reverting->homes[file] = name;
    history_set_status(history, file, &live.status, 0);
    RECORD(history, RECORD_NOW, .name = name, .file = file);
    forget(reverting, name);
    reverting->restored++;
    return 0;
}

static int finish_folder(struct reverting *reverting, uint32_t name)
{
    struct history *history = &reverting->run->history;
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    TRY(live_open(history, name, 0, &live));
    TRY(S_ISDIR(live.status.mode) ? announce(reverting, CHANGE_MODE, &live) : -ENOTDIR);
    TRY(restore_attributes(reverting, name_at(history, name)->before, &live));
    saver_note_status(reverting->recorder, live.path.data);
    history_set_status(history, name_at(history, name)->before, &live.status, 0);
    forget(reverting, name);
    reverting->folders++;
    return 0;
}

/* Those that were put back by a copy, and that no other name waits for. */
static void free_saved_files(struct reverting *reverting)
{
    struct stored_run *run = reverting->run;
    struct history *history = &run->history;
    AUTO_FREE bool *needed = allocate(history->files.count, sizeof *needed);
    FOREACH_NAME (name, history)
        needed[name_at(history, name)->before] = true;
    AUTO_CLOSE int workspace = reverting->copied ? open(run->header.workspace, O_RDONLY | O_CLOEXEC) : -1;
    if (workspace >= 0)
        syncfs(workspace);
    for (uint32_t file = 1; file < history->files.count; file++)
        if (!needed[file] && !(name_at(history, file_at(history, file)->name)->flags & NAME_TOUCHED) &&
            !(file_at(history, file)->flags & (FILE_WRITTEN | FILE_ALTERED)))
            saved_file_remove(run, file);
}

static bool is_folder(const struct history *history, uint32_t file)
{
    return S_ISDIR(file_at(history, file)->mode);
}

/* So that the recorder can unload every other name once it is done with it. */
static void record_folder_names(struct reverting *reverting)
{
    struct history *history = &reverting->run->history;
    AUTO_BUFFER struct buffer path = {0};
    uint32_t last = 0;
    FOREACH_NAME (name, history) {
        const struct name *known = name_at(history, name);
        if (!is_to_revert(reverting, name))
            continue;
        bool has_two_steps = is_folder(history, known->before) || is_folder(history, known->now) ||
                             VERDICT(history, name) == CHANGED_SINCE;
        if (has_two_steps || TAKE(last, known->folder) != known->folder)
            history_find_path(&reverting->recorder->run.history,
                              history_path(history, has_two_steps ? name : last, &path), true);
    }
}

enum pass {
    PASS_CLEAR,
    PASS_FOLDERS,
    PASS_FILES,
    PASS_FOLDER_MODES,
};

static void run_pass(struct reverting *reverting, enum pass pass)
{
    struct history *history = &reverting->run->history, *record = &reverting->recorder->run.history;
    const struct history_mark mark = history_mark(record);
    bool upwards = pass == PASS_CLEAR || pass == PASS_FOLDER_MODES;
    size_t loaded = 0, count = history->names.count;
    /* A folder's number is below those of the names in it. */
    for (size_t step = 1; step < count; step++) {
        uint32_t name = upwards ? count - step : step, before = name_at(history, name)->before;
        if (!is_to_revert(reverting, name) ||
            (pass != PASS_CLEAR && is_folder(history, before) == (pass == PASS_FILES)))
            continue;
        note_failure(reverting, name,
                     pass == PASS_CLEAR ? clear_name(reverting, name)
                     : upwards          ? finish_folder(reverting, name)
                                        : restore_name(reverting, name));
        if (pass == PASS_FILES || pass == PASS_FOLDERS || (pass == PASS_CLEAR && !before))
            show_progress(reverting);
        if (reverting->unloads && (pass == PASS_CLEAR || pass == PASS_FILES) &&
            ++loaded % UNLOADED_TOGETHER == 0)
            history_unload(record, mark);
    }
}

void revert(struct reverting *reverting)
{
    struct history *history = &reverting->run->history;
    start_progress(reverting);
    AUTO_FREE uint8_t *needs = reverting->needs = allocate(history->files.count, sizeof *needs);
    AUTO_FREE uint32_t *homes = reverting->homes = allocate(history->files.count, sizeof *homes);
    collect_files(reverting);
    record_folder_names(reverting);
    for (enum pass pass = PASS_CLEAR; pass <= PASS_FOLDER_MODES; pass++)
        run_pass(reverting, pass);
    FOREACH_NAME (name, history)
        if (VERDICT(history, name) == AS_BEFORE || VERDICT(history, name) == KEPT_OBJECT)
            forget(reverting, name);
    free_saved_files(reverting);
    clear_progress(reverting);
}
