#include "lib/review/in_place.h"

#include "lib/base/clock.h"
#include "lib/review/closing.h"
#include "record.h"

/* Another file has the name now, so the call will start again. */
#define SWAPPED 1

struct found {
    struct real_file file;
    struct closure closure;
};

#define AUTO_FOUND CLEANUP(found_close)
#define NOT_FOUND ((struct found){.file = NO_REAL_FILE})

static void found_close(struct found *found)
{
    real_file_close(&found->file);
}

static int look(const char *path, struct found *found)
{
    found->closure = (struct closure){0};
    TRY(real_file_find(path, &found->file));
    return found->file.status.mode ? closure_read(&found->file.location, &found->closure) : 0;
}

void await_folder(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    AUTO_LOCATION struct location location = NO_LOCATION;
    AUTO_CLOSE int listing =
        location_open(&location, folder, 0) ?: location_open_file(&location, O_RDONLY | O_DIRECTORY);
    /* It takes the folder's lock, which those changes hold from before their hooks. */
    getdents64(listing, &(struct dirent64){0}, 1);
}

/* With a holder, the file is one from outside. */
static int place_copy(const struct location *from, const char *path, bool closed, struct holder *holder)
{
    AUTO_LOCATION struct location file = NO_LOCATION;
    TRY(location_open(&file, path, S_IWUSR));
    struct location draft = {file.folder, .name = DRAFT_BESIDE, file.device, -1};
    int result = place_draft(from, &draft, false) ?: holder ? check_copy_of_secret(holder, from, &draft) : 0;
    result = result ?: closed ? closure_add(&draft, 0) : 0;
    if (result == 0 && renameat(draft.folder, draft.name, file.folder, file.name) < 0)
        result = -errno;
    if (result < 0)
        part_remove(&draft);
    return result;
}

static bool is_checked_out_version(const struct taken *taken, const struct found *found)
{
    return taken->by_checkout && found->file.status.inode == taken->outside.inode &&
           found->file.status.modified == taken->outside.modified;
}

/* Takes a path that is about to change, and says whether its file is one to go back to. */
static int take(struct holder *holder, const char *path, struct found *found, struct taken **taken,
                bool *keeps)
{
    bool is_new = !holder_find(holder, path);
    TRY(holder_take(holder, path, taken) ?: follow_outside_move(holder, *taken) ?: look(path, found));
    for (size_t at = 0; is_new && found->closure.is_closed && at < holder->taken.count; at++)
        TRY(follow_outside_move(holder, holder->taken.items[at]));
    TRY(is_new && found->closure.is_closed ? look(path, found) : 0);
    anchor_set(*taken, &found->file.location, false);
    bool is_outside = !found->closure.is_closed && !is_checked_out_version(*taken, found);
    bool was_removed = (*taken)->removed || !part_exists(TAKEN_PART(holder, *taken, PART_HELD));
    if (is_outside && (found->file.status.mode || !was_removed) && taken_waits(holder, *taken))
        taken_start_over(holder, *taken);
    *keeps = is_outside && found->file.status.mode;
    (*taken)->by_checkout &= !*keeps;
    holder_expect_change(holder, *taken);
    /* Undo must never save the sandbox's version as the one to go back to. */
    if (found->closure.is_closed || (!found->file.status.mode && taken_waits(holder, *taken)))
        TRY(holder_keep_for_undo(holder, path, TAKEN_PART(holder, *taken, PART_EARLIER)));
    /* The record must not be lost in a power cut that the change outlasts. */
    return !*keeps && !found->closure.is_closed && found->file.location.folder >= 0
               ? taken_sync(holder, &found->file.location)
               : 0;
}

/* Whoever has the file open outside goes on reading the old one. */
static int make_own(struct holder *holder, const char *path, bool leaves)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    struct taken *taken;
    bool keeps;
    TRY(take(holder, path, &found, &taken, &keeps));
    taken->removed |= leaves;
    if (!found.file.status.mode || (found.closure.is_closed && !(found.closure.state & CLOSED_SHARED))) {
        if (leaves)
            closure_reopen_later(&found.closure, path);
        return 0;
    }
    TRY(found.closure.is_closed ? 0 : holder_keep_for_undo(holder, path, NULL));
    TRY(keeps ? taken_keep_earlier(holder, taken, &found.file.location, found.file.status.links == 1) : 0);
    TRY(place_copy(&found.file.location, path, true, found.closure.is_closed ? NULL : holder));
    closure_reopen_later(&found.closure, path);
    holder_note_placed(holder, taken->path);
    /* If the copy took long, it would be found unchanged and opened before the call is back. */
    holder->burst_began = 0;
    holder_expect_change(holder, taken);
    return SWAPPED;
}

static int alter(struct holder *holder, const char *path)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    struct taken *taken;
    bool keeps;
    TRY(take(holder, path, &found, &taken, &keeps));
    TRY(keeps ? taken_keep_earlier(holder, taken, &found.file.location, false) : 0);
    return found.file.status.mode && !found.closure.is_closed
               ? closure_add(&found.file.location, CLOSED_SHARED)
               : 0;
}

static int prepare_undo(struct holder *holder, const struct file_change *change, struct save_outcome *outcome)
{
    struct saver *saver = holder->saver();
    if (saver && change->kind == CHANGE_MAKE && !change->file.in_use)
        saver_note(saver, change, outcome);
    return saver && change->kind != CHANGE_MAKE ? saver_prepare(saver, change, outcome) : 0;
}

/* For a name that gets a new file, or none. Undo goes first, since it links only a file that has one name. */
static int replace(struct holder *holder, const char *path, const struct file_change *change,
                   struct save_outcome *outcome)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    struct taken *taken;
    bool keeps;
    TRY(take(holder, path, &found, &taken, &keeps));
    if (change->kind == CHANGE_MAKE && found.file.status.mode) {
        outcome->inode = found.file.status.inode;
        return 0;
    }
    taken->removed |= change->kind == CHANGE_REMOVE;
    closure_reopen_later(&found.closure, path);
    TRY(prepare_undo(holder, change, outcome));
    return keeps ? taken_keep_earlier(holder, taken, &found.file.location, found.file.status.links == 1) : 0;
}

/* Its folder is about to take it to a name that needs review. Until then it may be written unheard. */
static int expect_arrival(const char *from)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    TRY(look(from, &found));
    return found.file.status.mode ? closure_add(&found.file.location, CLOSED_TAINTED) : 0;
}

static int move_file_in_folder(struct holder *holder, const char *from, const char *to, mode_t type)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    /* The user's own secret goes along as it is. */
    if (is_users_secret(holder, from) && (look(from, &found) < 0 || !found.closure.is_closed))
        return 0;
    TRY(holder_open_run(holder));
    LOCK_HELD(holder->folder);
    struct taken *taken;
    bool keeps;
    for (int tries = 0, result = SWAPPED; result == SWAPPED && is_reviewed_at(holder, from, type); tries++)
        TRY(result = tries < 2 ? make_own(holder, from, true) : -EBUSY);
    return is_reviewed_at(holder, to, type) ? take(holder, to, &found, &taken, &keeps) ?: expect_arrival(from)
                                            : 0;
}

static int prepare_move(struct holder *holder, const struct file_change *change, struct save_outcome *outcome)
{
    const struct changed_file *from = &change->file, *to = &change->to;
    bool exchanges = change->kind == CHANGE_EXCHANGE;
    int result = 0;
    if (!from->nameless && is_reviewed_at(holder, from->path, from->status.mode))
        TRY(result = make_own(holder, from->path, change->kind != CHANGE_LINK));
    if (exchanges && is_reviewed_at(holder, to->path, to->status.mode))
        TRY(result |= make_own(holder, to->path, true));
    if (result == SWAPPED)
        return 0;
    if (exchanges && is_reviewed_at(holder, from->path, to->status.mode))
        TRY(make_own(holder, from->path, false));
    return is_reviewed_at(holder, to->path, from->status.mode) ||
                   is_reviewed_at(holder, to->path, to->status.mode)
               ? replace(holder, to->path, change, outcome)
               : prepare_undo(holder, change, outcome);
}

static int hear(struct holder *holder, const struct changed_file *file)
{
    return file->path && review_at(&holder->repositories, file->path) & REVIEW_REPOSITORY
               ? holder_hear(holder, file->path)
               : 0;
}

static bool touches_reviewed_name(struct holder *holder, const struct file_change *change)
{
    const struct changed_file *from = &change->file, *to = &change->to;
    if (!HAS_TWO_NAMES(change->kind))
        return change->kind != CHANGE_TIMES && !from->nameless &&
               is_reviewed_at(holder, from->path, from->status.mode);
    uint8_t review =
        review_at(&holder->repositories, from->path) | review_at(&holder->repositories, to->path);
    return is_reviewed(review, FILE_TYPE(from->status.mode)) ||
           (to->status.mode && is_reviewed(review, FILE_TYPE(to->status.mode)));
}

/* Editors check for that. If somebody else has it open, the kernel asks again, and it is closed by then. */
static bool may_keep_inode(const struct file_change *change)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    return change->kind == CHANGE_WRITE && change->file.alone && look(change->file.path, &found) == 0 &&
           !found.closure.is_closed && found.file.status.links == 1 && found.file.status.owner == geteuid();
}

static bool is_shared_package_file(const struct changed_file *file)
{
    return S_ISREG(file->status.mode) && file->status.links > !file->nameless && is_in_package(file->path);
}

static int prepare(struct holder *holder, const struct file_change *change, struct save_outcome *outcome)
{
    const struct changed_file *from = &change->file, *to = &change->to;
    if (IS_IN_PLACE(change->kind) && is_shared_package_file(from))
        TRY(from->nameless ? -ESTALE : holder_unshare_package_file(holder, from->path, from->status.inode));
    if (HAS_TWO_NAMES(change->kind) && is_shared_package_file(from) && !is_in_package(to->path))
        return -EXDEV;
    if (change->kind == CHANGE_EXCHANGE && is_shared_package_file(to) && !is_in_package(from->path))
        return -EXDEV;
    TRY(hear(holder, from) ?: hear(holder, to));
    if (HAS_TWO_NAMES(change->kind) && S_ISDIR(from->status.mode))
        TRY(holder_walk_move(holder, from->path, to->path, move_file_in_folder));
    if (change->kind == CHANGE_EXCHANGE && S_ISDIR(to->status.mode))
        TRY(holder_walk_move(holder, to->path, from->path, move_file_in_folder));
    if (IS_IN_PLACE(change->kind) && S_ISREG(from->status.mode) && from->status.links > !from->nameless)
        TRY(holder_break_links(holder, from->nameless ? NULL : from->path, from->status.inode));
    if (!touches_reviewed_name(holder, change))
        return prepare_undo(holder, change, outcome);
    TRY(holder_open_run(holder));
    LOCK_HELD(holder->folder);
    if (HAS_TWO_NAMES(change->kind))
        return prepare_move(holder, change, outcome);
    if (!IS_IN_PLACE(change->kind))
        return replace(holder, from->path, change, outcome);
    bool in_place =
        (change->kind == CHANGE_MODE || may_keep_inode(change)) && !is_secret_at(holder, from->path);
    int result = in_place ? alter(holder, from->path) : make_own(holder, from->path, false);
    /* The call may have found the file that has just been replaced, and will then start again. */
    struct file_change by_path = *change;
    by_path.file.status.inode = 0;
    return result == SWAPPED ? 0 : result ?: prepare_undo(holder, &by_path, outcome);
}

int in_place_prepare(struct holder *holder, const struct file_change *change, struct save_outcome *outcome)
{
    int result = prepare(holder, change, outcome);
    if (result == 0 || outcome->rule || result == -ENOTEMPTY || result == -EXDEV || result == -ESTALE)
        return result;
    outcome->rule = RULE_HOLD_FAILED;
    return result == -ENOSPC || result == -EDQUOT ? -ENOSPC : -EACCES;
}

static void drop_held(struct holder *holder, struct taken *taken)
{
    if (!taken_waits(holder, taken))
        return;
    part_remove(TAKEN_PART(holder, taken, PART_WAITS));
    part_remove(TAKEN_PART(holder, taken, PART_HELD));
}

static bool settle_removal(struct holder *holder, struct taken *taken, bool last)
{
    enum knowledge knowledge =
        judge_version(holder, taken, NULL, TAKEN_PART(holder, taken, PART_EARLIER), last);
    taken->by_checkout = knowledge == KNOWN_WHILE_CHECKED_OUT;
    taken->outside = (struct file_status){0};
    if (knowledge != UNKNOWN) {
        drop_held(holder, taken);
        return true;
    }
    part_remove(TAKEN_PART(holder, taken, PART_HELD));
    return taken_hold(holder, taken) == 0;
}

/* A file that the sandbox could still change unheard stays closed, and a copy takes its place. */
static bool publish(struct holder *holder, struct taken *taken, struct found *found,
                    const struct location *judged, bool last)
{
    if (judged == &found->file.location)
        return closure_lift(&found->closure) == 0;
    if (!last &&
        (found->file.status.links > 1 || boot_microseconds() - taken->changed_at < QUIET_MICROSECONDS))
        return false;
    if (place_copy(judged, taken->path, false, NULL) < 0)
        return false;
    closure_reopen_later(&found->closure, taken->path);
    holder_note_placed(holder, taken->path);
    return location_status(&found->file.location, &found->file.status) == 0;
}

static bool settle_closed(struct holder *holder, struct taken *taken, struct found *found, bool last)
{
    const struct location *held = TAKEN_PART(holder, taken, PART_HELD), *judged = &found->file.location;
    uint64_t key = status_key(&found->file.status) + found->closure.state;
    if (key == taken->judged && (!last || !taken->changed))
        return true;
    if (!last && (found->closure.has_writers || found->file.status.size > VERSION_BYTES_MAX))
        return !found->closure.has_writers;
    bool needs_copy =
        found->closure.state & CLOSED_TAINTED || found->file.status.links > 1 || found->closure.has_writers;
    if (needs_copy && part_set_copy(held, judged, false) == 0)
        judged = held;
    enum knowledge knowledge =
        needs_copy && judged != held
            ? UNKNOWN
            : judge_version(holder, taken, judged, TAKEN_PART(holder, taken, PART_EARLIER), last);
    if (knowledge == UNKNOWN) {
        if (judged != held && key != taken->judged && part_set_copy(held, judged, false) < 0 && last)
            part_set_link(held, judged);
        taken->judged = is_late(&holder->repositories) ? 0 : key;
        return taken_hold(holder, taken) == 0;
    }
    if (!publish(holder, taken, found, judged, last))
        return false;
    drop_held(holder, taken);
    taken->by_checkout = knowledge == KNOWN_WHILE_CHECKED_OUT;
    taken->outside = found->file.status;
    close_descriptor(&taken->anchor);
    return true;
}

static bool settle(struct holder *holder, struct taken *taken, bool last)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    if (last)
        taken_copy_original(holder, taken);
    if (follow_outside_move(holder, taken) < 0 || look(taken->path, &found) < 0)
        return false;
    if (!found.file.status.mode)
        return !taken->removed || settle_removal(holder, taken, last);
    if (!found.closure.is_closed && is_checked_out_version(taken, &found) &&
        judge_version(holder, taken, &found.file.location, TAKEN_PART(holder, taken, PART_EARLIER), last) ==
            UNKNOWN &&
        (closure_add(&found.file.location, CLOSED_SHARED) < 0 || look(taken->path, &found) < 0))
        return false;
    /* A removal that has been answered may be yet to come. */
    taken->removed &= !last && boot_microseconds() - taken->changed_at < QUIET_MICROSECONDS;
    if (!found.closure.is_closed)
        return true;
    anchor_set(taken, &found.file.location, true);
    /* The file must be at this path after its state was read, and from then on any change shows in that. */
    struct file_status again;
    await_folder(taken->path);
    return location_status(&found.file.location, &again) == 0 && again.inode == found.file.status.inode &&
           again.inode == found.closure.inode && settle_closed(holder, taken, &found, last);
}

static int bring_in(struct holder *holder, struct taken *taken)
{
    const struct location *held = TAKEN_PART(holder, taken, PART_HELD);
    AUTO_FOUND struct found found = NOT_FOUND;
    if (held_is_in_use(holder->folder, &taken->key, holder->run_id))
        return 0;
    TRY(look(taken->path, &found) ?: location_open(&found.file.location, taken->path, S_IWUSR));
    TRY(found.file.status.mode
            ? taken_keep_earlier(holder, taken, &found.file.location, found.file.status.links == 1)
            : taken_sync(holder, &found.file.location));
    taken->removed = !part_exists(held);
    if (taken->removed)
        return unlinkat(found.file.location.folder, found.file.location.name, 0) < 0 && errno != ENOENT
                   ? -errno
                   : 0;
    TRY(place_copy(held, taken->path, true, NULL));
    if (holder->saver())
        holder->saver()->has_substitutes = true;
    anchor_set(taken, &found.file.location, true);
    if (look(taken->path, &found) == 0)
        taken->judged = status_key(&found.file.status) + found.closure.state;
    return 0;
}

static void resume(struct holder *holder, struct taken *taken)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    AUTO_FREE char *waits = read_link(holder->folder, TAKEN_PART(holder, taken, PART_WAITS)->name);
    taken->changed = !waits || text_after(waits, holder->run_id);
    taken->removed = look(taken->path, &found) == 0 && !found.file.status.mode && taken->changed;
}

static int give_back(struct holder *holder, struct taken *taken)
{
    AUTO_FOUND struct found found = NOT_FOUND;
    TRY(follow_outside_move(holder, taken) ?: look(taken->path, &found));
    close_descriptor(&taken->anchor);
    bool waits = taken_waits(holder, taken);
    if (found.closure.is_closed ||
        (!found.file.status.mode && waits && !part_exists(TAKEN_PART(holder, taken, PART_HELD)))) {
        closure_reopen_later(&found.closure, taken->path);
        TRY(taken_put_back(holder, taken));
    }
    if (!waits)
        taken_forget(holder, taken);
    return 0;
}

static int watches(struct holder *holder, const struct location *file)
{
    struct closure closure = {0};
    struct held_key key = held_key_of(file->path);
    int result = held_is_in_use(holder->folder, &key, NULL) ? closure_read(file, &closure) : 0;
    return result == -EBUSY ? true : result ?: closure.is_closed;
}

const struct holding_method IN_PLACE = {QUIET_MICROSECONDS, settle, bring_in, resume, give_back, watches};

int in_place_settle(struct holder *holder)
{
    int wait = holder_settle(holder), other = closures_reopen(false);
    return wait < 0 || (other >= 0 && other < wait) ? other : wait;
}

void in_place_end(struct holder *holder)
{
    bool is_last = holder_end(holder);
    closures_reopen(true);
    if (!is_last)
        return;
    /* A run that starts meanwhile has its folder before it closes anything. */
    LOCK_HELD(holder->folder);
    if (faccessat(holder->folder, RUNS_FOLDER, F_OK, 0) < 0)
        closures_lift_all();
}
