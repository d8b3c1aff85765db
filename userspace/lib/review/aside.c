#include "lib/review/aside.h"

#define ASIDE_PLAIN "aside"
/* A copy that nothing can change between its judgement and its landing. */
#define PART_JUDGED "judged"

static void note_outside(struct taken *taken)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    real_file_find(taken->path, &file);
    taken->outside = file.status;
    taken->aside = true;
}

static bool is_displaced(const struct holder *holder, const struct taken *taken)
{
    AUTO_FREE char *record = read_link(holder->folder, TAKEN_PART(holder, taken, PART_ASIDE)->name);
    return record && strcmp(record, ASIDE_DISPLACED) == 0;
}

static int set_record(const struct holder *holder, const struct taken *taken, bool displaced)
{
    return part_set_record(TAKEN_PART(holder, taken, PART_ASIDE), displaced ? ASIDE_DISPLACED : ASIDE_PLAIN);
}

static bool has_changed_outside(const struct taken *taken, const struct file_status *now)
{
    const struct file_status *old = &taken->outside;
    return now->inode != old->inode || now->size != old->size || now->modified != old->modified ||
           now->mode != old->mode;
}

/* Needs LOCK_HELD. A version that the user has not replaced by the same is kept for review. */
static bool stays_aside(struct holder *holder, struct taken *taken, const struct real_file *file)
{
    if (!part_exists(TAKEN_PART(holder, taken, PART_ASIDE)))
        return taken->aside = false;
    if (!taken->aside)
        note_outside(taken);
    if (!has_changed_outside(taken, &file->status))
        return true;
    if (locations_agree(TAKEN_PART(holder, taken, PART_HELD), file->status.mode ? &file->location : NULL))
        part_remove(TAKEN_PART(holder, taken, PART_WAITS));
    else if (taken->changed_at && !taken->judged)
        taken_hold(holder, taken);
    taken_start_over(holder, taken);
    return false;
}

/* Every look at the name comes here, and this takes one call. */
static bool is_plainly_unchanged(const struct taken *taken)
{
    struct stat found;
    if (lstat(taken->path, &found) < 0)
        return errno == ENOENT && !taken->outside.mode;
    struct file_status now = status_from_stat(&found, found.st_dev);
    return !has_changed_outside(taken, &now);
}

bool aside_is_shown(struct holder *holder, struct taken *taken)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    if (!part_exists(TAKEN_PART(holder, taken, PART_ASIDE)))
        return taken->aside = false;
    if (taken->aside && is_plainly_unchanged(taken))
        return true;
    if (real_file_find(taken->path, &file) == 0 &&
        (!taken->aside || has_changed_outside(taken, &file.status))) {
        LOCK_HELD(holder->folder);
        if (!stays_aside(holder, taken, &file))
            return false;
    }
    return !file.is_folder;
}

int aside_take(struct holder *holder, const char *path, bool copies, struct taken **taken)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    TRY(holder_take(holder, path, taken) ?: real_file_find(path, &file));
    const struct location *held = TAKEN_PART(holder, *taken, PART_HELD);
    if (!stays_aside(holder, *taken, &file)) {
        part_remove(held);
        int result = copies && file.status.mode ? part_set_copy(held, &file.location, false)
                                                      ?: check_copy_of_secret(holder, &file.location, held)
                                                : 0;
        if (result < 0) {
            part_remove(held);
            return result;
        }
        TRY(set_record(holder, *taken, false));
        (*taken)->outside = file.status;
        (*taken)->aside = true;
    }
    holder_expect_change(holder, *taken);
    return 0;
}

int move_file(const struct location *from, const struct location *to)
{
    if (renameat(from->folder, from->name, to->folder, to->name) == 0)
        return 0;
    TRY(errno == EXDEV ? place_file(from, to, false) : -errno);
    part_remove(from);
    return 0;
}

/* Gives the path this version, or with none removes its file. */
static int land(struct holder *holder, struct taken *taken, const struct location *version)
{
    AUTO_LOCATION struct location file = NO_LOCATION;
    TRY(holder_keep_for_undo(holder, taken->path, NULL));
    TRY(location_open(&file, taken->path, S_IWUSR));
    if (version)
        TRY(move_file(version, &file));
    else if (unlinkat(file.folder, file.name, 0) < 0)
        return -errno;
    holder_note_placed(holder, taken->path);
    note_outside(taken);
    return 0;
}

int aside_displace(struct holder *holder, struct taken *taken, bool shows)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    TRY(real_file_find(taken->path, &file));
    if (!file.status.mode)
        return 0;
    if (!is_displaced(holder, taken))
        TRY(taken_keep_earlier(holder, taken, &file.location, false) ?: set_record(holder, taken, true));
    const struct location *held = TAKEN_PART(holder, taken, PART_HELD);
    /* Undo must have its copy before the file has a second name. */
    TRY(shows ? holder_keep_for_undo(holder, taken->path, NULL) : 0);
    TRY(shows ? part_set_link(held, &file.location) : 0);
    return land(holder, taken, NULL);
}

void aside_drop(struct holder *holder, struct taken *taken)
{
    part_remove(TAKEN_PART(holder, taken, PART_ASIDE));
    taken_forget(holder, taken);
    taken->aside = false;
}

/* Has PART_EARLIER be what the path holds, unless that is not the version to go back to. */
static int note_earlier(struct holder *holder, struct taken *taken, const struct real_file *file)
{
    const struct location *earlier = TAKEN_PART(holder, taken, PART_EARLIER);
    if (is_displaced(holder, taken) || locations_agree(earlier, file->status.mode ? &file->location : NULL))
        return 0;
    taken_keep_first(holder, taken);
    part_remove(earlier);
    return file->status.mode ? part_set_copy(earlier, &file->location, false) : 0;
}

static int put_back(struct holder *holder, struct taken *taken)
{
    TRY(taken_put_back(holder, taken));
    note_outside(taken);
    return set_record(holder, taken, false);
}

static int publish(struct holder *holder, struct taken *taken, const struct real_file *file,
                   const struct location *version, bool for_good)
{
    struct file_status status = {0};
    TRY(version ? location_status(version, &status) : 0);
    /* What follows a removal may be held back, and then the removal is too. */
    bool displaces = !for_good || !version;
    TRY(displaces ? set_record(holder, taken, true) : 0);
    if (status.mode != file->status.mode || status.modified != file->status.modified ||
        (version && !locations_agree(version, &file->location)))
        TRY(land(holder, taken, version));
    part_remove(TAKEN_PART(holder, taken, PART_WAITS));
    return displaces || !is_displaced(holder, taken) ? 0 : set_record(holder, taken, false);
}

static int judge_and_land(struct holder *holder, struct taken *taken, const struct real_file *file,
                          const struct file_status *status, bool last)
{
    const struct location *held = TAKEN_PART(holder, taken, PART_HELD),
                          *judged = status->mode ? TAKEN_PART(holder, taken, PART_JUDGED) : NULL;
    TRY(note_earlier(holder, taken, file));
    bool is_readable =
        !judged || (status->size <= VERSION_BYTES_MAX && part_set_copy(judged, held, false) == 0);
    enum knowledge knowledge =
        is_readable ? judge_version(holder, taken, judged, TAKEN_PART(holder, taken, PART_EARLIER), last)
                    : UNKNOWN;
    int result = knowledge == UNKNOWN ? -EPERM : publish(holder, taken, file, judged, knowledge == KNOWN);
    /* Its other name lies in the workspace. */
    if (result < 0 && last && judged && is_readable && status->links > 1)
        move_file(judged, held);
    part_remove(TAKEN_PART(holder, taken, PART_JUDGED));
    if (result == 0)
        return 0;
    TRY(taken_hold(holder, taken));
    return is_displaced(holder, taken) && file->location.folder >= 0 && !file->is_folder
               ? put_back(holder, taken)
               : 0;
}

static bool settle(struct holder *holder, struct taken *taken, bool last)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    struct file_status status;
    if (real_file_find(taken->path, &file) < 0)
        return false;
    if (!stays_aside(holder, taken, &file) || !taken->changed)
        return true;
    if ((!last && holder->is_written(taken->path)) ||
        location_status(TAKEN_PART(holder, taken, PART_HELD), &status) < 0)
        return false;
    /* A mapping may have changed it and left its status alone. */
    if (taken->judged == status_key(&status) &&
        (!last ||
         locations_agree(TAKEN_PART(holder, taken, PART_HELD), file.status.mode ? &file.location : NULL)))
        return true;
    int result = judge_and_land(holder, taken, &file, &status, last);
    taken->judged = result == 0 && !is_late(&holder->repositories) ? status_key(&status) : 0;
    return result == 0;
}

static int bring_in(struct holder *holder, struct taken *taken)
{
    note_outside(taken);
    return part_exists(TAKEN_PART(holder, taken, PART_ASIDE)) ? 0 : set_record(holder, taken, false);
}

static int give_back(struct holder *holder, struct taken *taken)
{
    bool waits = taken_waits(holder, taken);
    TRY(waits && is_displaced(holder, taken) ? taken_put_back(holder, taken) : 0);
    part_remove(TAKEN_PART(holder, taken, PART_ASIDE));
    if (!waits)
        taken_forget(holder, taken);
    return 0;
}

/* A file server is never started again. */
const struct holding_method ASIDE = {0, settle, bring_in, NULL, give_back, NULL};
