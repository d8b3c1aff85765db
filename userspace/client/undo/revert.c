#include "client/undo/revert.h"

#include "lib/base/clock.h"

#define UNLOADED_TOGETHER 8192
#define DRAFT_NAME ".agentguard-undo"
#define FIRST_PROGRESS_MICROSECONDS 500000
#define TERMINAL_PROGRESS_MICROSECONDS 100000
#define LOG_PROGRESS_MICROSECONDS (2 * MICROSECONDS)

enum need {
    NEED_LEAVES = 1 << 0, /* a name that it has now is to be reverted */
    NEED_NOW = 1 << 1,    /* it is to be put back */
    NEED_LATER = 1 << 2,  /* and at a name that is left for now */
};

static void show_progress(struct reverting *reverting)
{
    uint64_t now = boot_microseconds();
    reverting->steps_done++;
    if (now < reverting->progress_due)
        return;
    bool terminal = isatty(STDERR_FILENO);
    reverting->progress_due = now + (terminal ? TERMINAL_PROGRESS_MICROSECONDS : LOG_PROGRESS_MICROSECONDS);
    reverting->shows_progress = terminal;
    fprintf(stderr, "%sagentguard: putting back, %" PRIu64 "%% done%s", terminal ? "\r" : "",
            100 * reverting->steps_done / reverting->steps, terminal ? "" : "\n");
}

static void clear_progress(struct reverting *reverting)
{
    if (TAKE(reverting->shows_progress, false))
        fputs("\r\033[K", stderr);
}

static int announce(struct reverting *reverting, enum change_kind kind, const struct live_name *live)
{
    return saver_prepare(reverting->recorder, &(struct file_change){kind, .file.path = live->path.data},
                         &(struct save_outcome){0});
}

static int announce_made(struct reverting *reverting, struct live_name *live)
{
    TRY(location_status(&live->location, &live->status));
    saver_note_arrival(reverting->recorder, live->path.data, &live->status);
    return 0;
}

static int restore_attributes(struct reverting *reverting, uint32_t file, struct live_name *live)
{
    AUTO_BUFFER struct buffer attributes = {0};
    const struct file_status first = history_first_status(&reverting->run->history, file, NULL);
    if (read_first_attributes(reverting->run, file, &attributes))
        attributes_write(&live->location, (struct blob){attributes.data, attributes.length});
    TRY(status_write(&live->location, &first));
    return location_status(&live->location, &live->status);
}

static int restore_in_place(struct reverting *reverting, uint32_t file, struct live_name *live, bool rewrites)
{
    struct stored_run *run = reverting->run;
    struct history *history = &run->history;
    const uint32_t handle = 1;
    TRY(announce(reverting, rewrites ? CHANGE_WRITE : CHANGE_MODE, live));
    /* While it counts as open, a rerun after a kill does not take the half-done work for somebody else's. */
    RECORD(history, RECORD_OPEN, .file = file, handle);
    journal_flush(&history->journal);
    struct saved_file saved;
    saved_file_find(run, file, &saved);
    int result = (rewrites ? file_rewrite(&saved.location, &live->location) : 0)
                     ?: restore_attributes(reverting, file, live);
    saver_note_status(reverting->recorder, live->path.data);
    location_status(&live->location, &live->status);
    history_close_file(history, handle, &live->status, 0);
    if (result == 0)
        history_set_status(history, file, &live->status, 0);
    return result;
}

/* Returns -EXDEV if it can only be copied. */
static int move_to_store(struct reverting *reverting, uint32_t file, uint32_t name,
                         const struct live_name *live)
{
    struct stored_run *run = reverting->run;
    struct history *history = &run->history;
    bool was_saved = file_at(history, file)->flags & FILE_SAVED;
    uint32_t saved_as = was_saved ? file_at(history, file)->saved_as : name;
    struct saved_file saved;
    saved_file_at(run, file, saved_as, &saved);
    /* Both are told first, so that it is never in the store unknown. */
    TRY(saver_note_presence(reverting->recorder, live->path.data, true));
    RECORD(history, RECORD_SAVED, .flags = FILE_COPIED, .name = saved_as, .file = file);
    RECORD(history, RECORD_NOW, .name = name, .flags = NAME_UNCONFIRMED);
    int result = journal_flush(&history->journal)
                     ?: renameat(live->location.folder, live->location.name, run->files, saved.name) < 0
                        ? -errno
                        : 0;
    if (result == 0)
        return 0;
    RECORD(history, RECORD_NOW, .name = name, .file = file);
    if (!was_saved)
        RECORD(history, RECORD_UNSAVED, .file = file);
    return result;
}

static bool is_in_store(struct stored_run *run, uint32_t file)
{
    struct saved_file saved;
    struct file_status status;
    saved_file_find(run, file, &saved);
    if (file_at(&run->history, file)->flags & FILE_SAVED && location_status(&saved.location, &status) == 0 &&
        !status.mode)
        RECORD(&run->history, RECORD_UNSAVED, .file = file);
    return file_at(&run->history, file)->flags & FILE_SAVED;
}

/* For a file that was found, and may still be somewhere. Afterwards it is as it was, there or in the store.
 */
static int collect_file(struct reverting *reverting, uint32_t file)
{
    struct stored_run *run = reverting->run;
    struct history *history = &run->history;
    uint32_t name = file_at(history, file)->name;
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    if (!name || (name_at(history, name)->now != file && name_at(history, name)->flags & NAME_TOUCHED) ||
        live_open(history, name, S_IWUSR, &live) < 0 || !live.status.mode)
        return 0;
    bool saved = is_in_store(run, file), intact = history_matches(history, file, &live.status);
    unsigned flags = file_at(history, file)->flags;
    bool same = intact || history_find_file(history, &live.status) == file;
    bool stays = name_at(history, name)->before == file || !is_to_revert(reverting, name);
    bool may_change = reverting->needs[file] & NEED_NOW && same && is_to_revert(reverting, name),
         differs = flags & FILE_WRITTEN || !intact;
    /* Its other names, or its owner, would not survive a replacement. */
    if (may_change && differs && saved && S_ISREG(live.status.mode) &&
        (live.status.links > 1 || live.status.owner != geteuid()))
        TRY(restore_in_place(reverting, file, &live, true));
    else if (may_change && !differs && flags & FILE_ALTERED)
        TRY(restore_in_place(reverting, file, &live, false));
    bool clean =
        !(file_at(history, file)->flags & FILE_WRITTEN) && history_matches(history, file, &live.status);
    bool is_home = name_at(history, name)->before == file || !(name_at(history, name)->flags & NAME_TOUCHED);
    if (clean && is_home && flags & FILE_MANY_NAMES)
        reverting->homes[file] = name;
    if (clean && may_change && !stays && !(reverting->needs[file] & NEED_LATER) &&
        move_to_store(reverting, file, name, &live) == 0)
        return 0;
    /* With --force, what others made of a file that only moved is all that there is of it. */
    if (saved || (clean && is_home && !(flags & FILE_MANY_NAMES)) ||
        !(clean || (reverting->force && !((live.status.mode ^ file_at(history, file)->mode) & S_IFMT))))
        return 0;
    const struct file_status first = history_first_status(history, file, NULL);
    return saved_file_add(run, file, name, &live.location, &first, false) ?: saved_file_sync(run, file) ?: journal_flush(&history->journal);
}

static void note_failure(struct reverting *reverting, uint32_t name, int result)
{
    if (result >= 0)
        return;
    clear_progress(reverting);
    VERDICT(&reverting->run->history, name) = NOT_PUT_BACK;
    reverting->failed++;
    reverting->on_failure(reverting, name, -result);
}

static void collect(struct reverting *reverting)
{
    struct history *history = &reverting->run->history;
    AUTO_BUFFER struct buffer path = {0};
    uint8_t *needs = reverting->needs;
    FOREACH_NAME (name, history)
        if (!is_to_revert(reverting, name)) {
            uint32_t before = name_at(history, name)->before;
            if (VERDICT(history, name) != AS_BEFORE)
                needs[before] |= NEED_LATER;
            else if (file_at(history, before)->flags & FILE_MANY_NAMES)
                reverting->homes[before] = name;
        } else {
            needs[name_at(history, name)->now] |= NEED_LEAVES;
            needs[name_at(history, name)->before] |= NEED_NOW;
            reverting->steps++;
            /* Before one of its other names is changed. */
            if (file_at(history, name_at(history, name)->now)->flags & FILE_MANY_NAMES ||
                VERDICT(history, name) == CHANGED_SINCE)
                saver_note_presence(reverting->recorder, history_path(history, name, &path), false);
        }
    for (uint32_t file = 1; file < history->files.count; file++) {
        const struct file *known = file_at(history, file);
        uint32_t name = known->name;
        if (!(needs[file] & ~NEED_LATER) || !(known->flags & FILE_FOUND) || S_ISDIR(known->mode))
            continue;
        int result = collect_file(reverting, file);
        if (is_to_revert(reverting, name))
            note_failure(reverting, name, result);
        if (name_at(history, name)->now == file) {
            reverting->steps++;
            show_progress(reverting);
        }
    }
}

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
    const struct location *to = &live->location;
    unsigned flags = file_at(history, file)->flags;
    bool direct = flags & FILE_SAVED && location_status(&stored.location, &stored.status) == 0 &&
                  stored.status.mode && !reverting->homes[file] && !(reverting->needs[file] & NEED_LATER);
    if (!direct)
        TRY(fetch(reverting, file, &draft.location, &saved));
    int result = (live->status.mode ? announce(reverting, CHANGE_REMOVE, live) : 0)
                     ?: restore_attributes(reverting, file, direct ? &stored : &draft);
    if (result == 0 && direct && renameat(run->files, saved.name, to->folder, to->name) == 0) {
        RECORD(history, RECORD_UNSAVED, .file = file);
        return announce_made(reverting, live);
    }
    if (result == 0 && direct)
        result = errno == EXDEV ? fetch(reverting, file, &draft.location, &saved) : -errno;
    if (result == 0 && renameat(to->folder, DRAFT_NAME, to->folder, to->name) < 0)
        result = -errno;
    /* A rename between two names of one file leaves both. */
    unlinkat(to->folder, DRAFT_NAME, 0);
    return result ?: announce_made(reverting, live);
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
    reverting->progress_due = boot_microseconds() + FIRST_PROGRESS_MICROSECONDS;
    AUTO_FREE uint8_t *needs = reverting->needs = allocate(history->files.count, sizeof *needs);
    AUTO_FREE uint32_t *homes = reverting->homes = allocate(history->files.count, sizeof *homes);
    collect(reverting);
    record_folder_names(reverting);
    for (enum pass pass = PASS_CLEAR; pass <= PASS_FOLDER_MODES; pass++)
        run_pass(reverting, pass);
    FOREACH_NAME (name, history)
        if (VERDICT(history, name) == AS_BEFORE || VERDICT(history, name) == KEPT_OBJECT)
            forget(reverting, name);
    free_saved_files(reverting);
    clear_progress(reverting);
}
