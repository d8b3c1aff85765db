/* A power cut may take the end of the journal, and the content of what the sandbox wrote last. */
#include "client/undo/judge.h"
#include "client/undo/runs.h"
#include "lib/base/clock.h"

static int add_entry(void *names, const struct dirent *entry)
{
    vector_push((strings *)names, copy_text(entry->d_name));
    return 0;
}

static bool is_in_journal(struct stored_run *run, const char *name)
{
    unsigned long file = strtoul(name, NULL, 10);
    if (file >= run->history.files.count || !(file_at(&run->history, file)->flags & FILE_SAVED))
        return false;
    struct saved_file saved;
    saved_file_find(run, file, &saved);
    return strcmp(saved.name, name) == 0;
}

/* Returns its name, or zero. */
static uint32_t take_in(struct stored_run *run, const char *entry)
{
    struct history *history = &run->history;
    const struct location lying = {run->files, .name = entry, .locked_mode = -1};
    AUTO_FREE char *path = saved_file_path(run, entry);
    struct file_status status;
    if (!path || location_status(&lying, &status) < 0 || status.mode == (S_IFREG | MODE_OF_DRAFT))
        return 0;
    uint32_t name = history_find_path(history, path, true), file = name_at(history, name)->now;
    if ((file_at(history, file)->flags & (FILE_FOUND | FILE_SAVED)) != FILE_FOUND) {
        if (name_at(history, name)->before)
            return 0;
        status.inode = 0;
        file = ADD_FILE(history, &status, .flags = FILE_FOUND, name);
    }
    struct saved_file saved;
    saved_file_at(run, file, name, &saved);
    if (renameat(run->files, entry, run->files, saved.name) < 0)
        return 0;
    RECORD(history, RECORD_SAVED, .flags = status.links > 1 ? FILE_LINKED : FILE_COPIED, .name = name,
           .file = file);
    return name;
}

/* What is there counts as the sandbox's, unless it has changed since the machine started. */
static void take_as_left(struct stored_run *run, uint32_t name, const struct live_name *live, int64_t boot)
{
    struct history *history = &run->history;
    uint32_t before = name_at(history, name)->before;
    if (live->status.changed > boot)
        return;
    struct saved_file saved;
    saved_file_find(run, before, &saved);
    const struct file_status first = history_first_status(history, before, NULL);
    bool untouched = file_at(history, before)->flags & FILE_SAVED && first.mode == live->status.mode &&
                     first.modified == live->status.modified &&
                     files_are_equal(&saved.location, &live->location, first.mode);
    uint32_t file = !live->status.mode ? 0 : untouched ? before : ADD_FILE(history, &live->status);
    if (untouched)
        history_set_status(history, file, &live->status, 0);
    RECORD(history, RECORD_NOW, .name = name, .file = file, .flags = NAME_UNCONFIRMED);
}

/* The folders that were removed with them get the usual mode. */
static void take_in_folders(struct history *history, struct live_name *live)
{
    mode_t mask = umask(0);
    umask(mask);
    for (uint32_t name = history->names.count; --name;) {
        uint32_t folder = name_at(history, name)->folder;
        if (!name_at(history, name)->before || !folder)
            continue;
        bool is_gone = (live_open(history, folder, 0, live) ?: -ENOENT) == -ENOENT && !live->status.mode;
        const struct file_status status = {
            .mode = S_IFDIR | (ACCESSPERMS & ~mask), .owner = geteuid(), getegid()};
        if (is_gone && !name_at(history, folder)->before)
            ADD_FILE(history, &status, .flags = FILE_FOUND, folder);
        if (is_gone && name_at(history, folder)->now)
            RECORD(history, RECORD_REMOVE, .name = folder);
    }
}

void run_recover(struct stored_run *run)
{
    struct history *history = &run->history;
    int64_t boot = wall_nanoseconds() - 1000 * (int64_t)boot_microseconds();
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    FOREACH_NAME (name, history) {
        const struct name *known = name_at(history, name);
        if (!known->now || S_ISDIR(file_at(history, known->now)->mode))
            continue;
        live_open(history, name, 0, &live);
        if (!history_matches(history, known->now, &live.status) &&
            (!live.status.size || file_at(history, known->now)->flags & FILE_LOOSE_TIME))
            take_as_left(run, name, &live, boot);
    }
    /* The copy of a file that only moved was not written out. */
    for (uint32_t file = 1; file < history->files.count; file++)
        if (file_at(history, file)->flags & FILE_COPIED && open_holder(run, file, &live))
            saved_file_remove(run, file);
    AUTO_STRINGS strings entries = {0};
    location_list(&(struct location){run->files, .name = "."}, add_entry, &entries);
    vector_foreach (entry, &entries) {
        uint32_t name = is_in_journal(run, *entry) ? 0 : take_in(run, *entry);
        if (!name)
            continue;
        live_open(history, name, 0, &live);
        take_as_left(run, name, &live, boot);
    }
    take_in_folders(history, &live);
    RECORD(history, RECORD_END, .number = boot / NANOSECONDS_PER_SECOND - 1);
}
