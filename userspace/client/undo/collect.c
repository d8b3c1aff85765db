/*
 * The first part of a revert, for the files that were found and are still somewhere. One that stays where it
 * is is mended there. One that has moved goes to the store, so that no name has to wait for another to be
 * free.
 */
#include "client/undo/steps.h"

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

/*
 * An overlay parts a name from a lower file's others as soon as it is moved or linked to. So all of them get
 * one upper file first, which then behaves as on any filesystem. Nothing that the recorder keeps changes by
 * it.
 */
static void copy_links_up(struct reverting *reverting)
{
    struct history *history = &reverting->run->history;
    AUTO_FREE uint32_t *first_names = allocate(history->files.count, sizeof *first_names);
    FOREACH_NAME (name, history) {
        uint32_t file = name_at(history, name)->now;
        unsigned flags = file_at(history, file)->flags;
        AUTO_LIVE struct live_name live = NO_LIVE_NAME, first = NO_LIVE_NAME;
        if (!(flags & FILE_MANY_NAMES) || !(reverting->needs[file] & ~NEED_LATER) ||
            live_open(history, name, S_IWUSR, &live) < 0 || !history_matches(history, file, &live.status))
            continue;
        int folder = live.location.folder;
        if (!first_names[file] && location_copy_up(&live.location, &live.status)) {
            first_names[file] = name;
            history_set_status(history, file, &live.status, flags & ~FILE_LOOSE);
        } else if (first_names[file] && live_open(history, first_names[file], 0, &first) == 0 &&
                   first.status.inode != live.status.inode &&
                   files_are_equal(&first.location, &live.location, live.status.mode)) {
            if (linkat(first.location.folder, first.location.name, folder, DRAFT_NAME, 0) == 0)
                renameat(folder, DRAFT_NAME, folder, live.location.name);
            unlinkat(folder, DRAFT_NAME, 0);
        }
    }
}

void collect_files(struct reverting *reverting)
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
        }
    copy_links_up(reverting);
    /* Before one of its other names is changed. */
    FOREACH_NAME (name, history)
        if (is_to_revert(reverting, name) &&
            (file_at(history, name_at(history, name)->now)->flags & FILE_MANY_NAMES ||
             VERDICT(history, name) == CHANGED_SINCE))
            saver_note_presence(reverting->recorder, history_path(history, name, &path), false);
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
