#include "client/undo/judge.h"

#include "lib/undo/git_index.h"

int live_open(struct history *history, uint32_t name, mode_t needed, struct live_name *live)
{
    live->status = (struct file_status){0};
    return location_open(&live->location, history_path(history, name, &live->path), needed)
               ?: location_status(&live->location, &live->status);
}

void live_close(struct live_name *live)
{
    location_close(&live->location);
    buffer_free(&live->path);
}

bool read_first_attributes(struct stored_run *run, uint32_t file, struct buffer *attributes)
{
    unsigned flags = file_at(&run->history, file)->flags;
    struct blob first;
    struct saved_file saved;
    if (flags & FILE_HAS_ATTRIBUTES) {
        history_first_status(&run->history, file, &first);
        buffer_add(attributes, first.data, first.size);
    } else if (flags & FILE_COPIED) {
        saved_file_find(run, file, &saved);
        attributes_read(&saved.location, attributes);
    }
    return flags & (FILE_HAS_ATTRIBUTES | FILE_COPIED);
}

static bool has_first_attributes(struct stored_run *run, uint32_t file, const struct live_name *live)
{
    AUTO_BUFFER struct buffer first = {0}, now = {0};
    if (!read_first_attributes(run, file, &first))
        return true;
    attributes_read(&live->location, &now);
    return now.length == first.length && (!now.length || memcmp(now.data, first.data, now.length) == 0);
}

/* `left` is the file that is there, if the sandbox left it. */
static bool is_as_before(struct stored_run *run, uint32_t file, uint32_t left, const struct live_name *live)
{
    struct history *history = &run->history;
    const struct file_status first = history_first_status(history, file, NULL), *now = &live->status;
    if (!file || first.mode != now->mode)
        return !file && !now->mode;
    if (S_ISDIR(now->mode))
        return !left || (first.group == now->group && has_first_attributes(run, file, live));
    unsigned flags = file_at(history, file)->flags;
    if (first.size != now->size ||
        (left && (left != file || first.modified != now->modified || first.group != now->group)))
        return false;
    if (left && flags & (FILE_WRITTEN | FILE_ALTERED) && !has_first_attributes(run, file, live))
        return false;
    if (left && !(flags & FILE_WRITTEN))
        return true;
    /* An undo that was killed may have moved it out of the store. */
    struct saved_file saved;
    struct file_status kept = {0};
    saved_file_find(run, file, &saved);
    if (!(flags & FILE_SAVED) || location_status(&saved.location, &kept) < 0 || !kept.mode)
        return first.modified == now->modified;
    return files_are_equal(&saved.location, &live->location, now->mode);
}

enum name_verdict judge_name(struct stored_run *run, uint32_t number, const struct live_name *live)
{
    struct history *history = &run->history;
    struct name *name = name_at(history, number);
    uint32_t left = live->status.mode ? history_recognise(history, number, &live->status, true) : 0;
    uint64_t digest = left ? 0 : history_index_digest(history, number);
    if (digest && live->status.mode && name->now && digest == git_index_digest(&live->location))
        left = name->now;
    bool own = live->status.mode ? left : !name->now || name->flags & (NAME_UNCOVERED | NAME_UNCONFIRMED);
    if (own)
        name->now = left;
    /* A name that it had from the start is the best one to know it by. */
    struct file *file = file_at(history, left);
    if (left && live->status.links > 1 && !S_ISDIR(live->status.mode))
        file->flags |= FILE_MANY_NAMES;
    if (left && (name_at(history, file->name)->before != left || name_at(history, file->name)->now != left))
        file->name = number;
    if (is_as_before(run, name->before, left, live))
        return AS_BEFORE;
    return own ? AS_LEFT : name->flags & NAME_UNCOVERED && !name->before ? AS_BEFORE : CHANGED_SINCE;
}

int judge_run(struct stored_run *run, const struct choice *choice, struct error *error)
{
    struct history *history = &run->history;
    find_other_names(run);
    TRY(choose_names(history, choice, error));
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    /* Most of a removed tree lies in folders that are gone. */
    uint32_t missing_folder = UINT32_MAX;
    FOREACH_NAME (name, history) {
        if (!VERDICT(history, name) || !(name_at(history, name)->flags & NAME_TOUCHED) ||
            name_is_left_out(history, name)) {
            VERDICT(history, name) = NOT_CHOSEN;
            continue;
        }
        live.status = (struct file_status){0};
        int result =
            name_at(history, name)->folder == missing_folder ? -ENOENT : live_open(history, name, 0, &live);
        if (result == -ENOENT)
            missing_folder = name_at(history, name)->folder;
        bool changed = history_is_changed(history, name);
        enum name_verdict verdict =
            result < 0 && result != -ENOENT ? CHANGED_SINCE : judge_name(run, name, &live);
        /* A call that failed has changed nothing, whatever others have done there since. */
        VERDICT(history, name) = verdict == CHANGED_SINCE && !changed ? AS_BEFORE : verdict;
    }
    return 0;
}

bool open_holder(struct stored_run *run, uint32_t file, struct live_name *holder)
{
    struct history *history = &run->history;
    const struct file *known = file_at(history, file);
    if (!known->name || known->flags & FILE_WRITTEN || live_open(history, known->name, 0, holder) < 0)
        return false;
    return history_matches(history, file, &holder->status);
}

static int compare_names(const void *one, const void *other, void *context)
{
    const struct history *history = context;
    uint32_t first = *(const uint32_t *)one, second = *(const uint32_t *)other;
    uint32_t first_folder = name_at(history, first)->folder, second_folder = name_at(history, second)->folder;
    if (first_folder != second_folder)
        return first_folder < second_folder ? -1 : 1;
    return strcmp(history_text(history, first), history_text(history, second));
}

name_list names_in_order(const struct history *history)
{
    AUTO_VECTOR name_list sorted = {0}, places = {0};
    name_list ordered = {0};
    FOREACH_NAME (name, history)
        vector_push(&sorted, name);
    if (!sorted.count)
        return ordered;
    qsort_r(sorted.items, sorted.count, sizeof *sorted.items, compare_names, (void *)history);
    /* Each place is that of the next name in a folder that is being gone through. */
    vector_push(&places, 0);
    while (places.count) {
        uint32_t at = places.items[--places.count], name = sorted.items[at];
        if (at + 1 < sorted.count &&
            name_at(history, sorted.items[at + 1])->folder == name_at(history, name)->folder)
            vector_push(&places, at + 1);
        if (VERDICT(history, name) > AS_BEFORE)
            vector_push(&ordered, name);
        uint32_t low = at + 1, high = sorted.count;
        while (low < high) {
            uint32_t middle = (low + high) / 2;
            if (name_at(history, sorted.items[middle])->folder < name)
                low = middle + 1;
            else
                high = middle;
        }
        if (low < sorted.count && name_at(history, sorted.items[low])->folder == name)
            vector_push(&places, low);
    }
    return ordered;
}
