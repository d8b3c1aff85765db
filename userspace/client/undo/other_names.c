/* Only a walk finds a hard link's other names. It reads folders alone, and stops once it has them all. */
#include "client/undo/judge.h"

struct search {
    struct history *history;
    uint32_t *missing; /* names, for each file */
    size_t incomplete; /* files */
    VECTOR(uint64_t) devices;
};

static int look_at_entry(void *context, const char *path, const struct dirent *entry)
{
    struct search *search = context;
    struct history *history = search->history;
    vector_foreach (device, &search->devices) {
        uint32_t file = history_find_file(history, &(struct file_status){.device = *device, entry->d_ino});
        AUTO_LOCATION struct location location = NO_LOCATION;
        if (!search->missing[file] || location_open(&location, path, 0) < 0 || location.device != *device)
            continue;
        uint32_t name = history_find_path(history, path, true);
        if (name_at(history, name)->flags & NAME_TOUCHED)
            return 0;
        RECORD(history, RECORD_BEFORE, .name = name, .file = file);
        return --search->missing[file] == 0 && --search->incomplete == 0 ? WALK_STOP : 0;
    }
    return 0;
}

static void add_device(struct search *search, uint64_t device)
{
    vector_foreach (known, &search->devices)
        if (*known == device)
            return;
    vector_push(&search->devices, device);
}

static void count_missing(struct search *search)
{
    struct history *history = search->history;
    AUTO_FREE uint16_t *known = allocate(history->files.count, sizeof *known);
    AUTO_FREE bool *changed = allocate(history->files.count, sizeof *changed);
    FOREACH_NAME (name, history) {
        known[name_at(history, name)->before]++;
        changed[name_at(history, name)->before] |= history_is_changed(history, name);
    }
    for (uint32_t file = 1; file < history->files.count; file++) {
        struct file *found = file_at(history, file);
        if (known[file] > 1)
            found->flags |= FILE_MANY_NAMES;
        if (!(found->flags & FILE_MANY_NAMES) ||
            !(changed[file] || found->flags & (FILE_WRITTEN | FILE_ALTERED)))
            continue;
        const struct file_status status = history_first_status(history, file, NULL);
        if (status.links <= known[file])
            continue;
        search->missing[file] = status.links - known[file];
        search->incomplete++;
        add_device(search, status.device);
    }
}

void find_other_names(struct stored_run *run)
{
    AUTO_FREE uint32_t *missing = allocate(run->history.files.count, sizeof *missing);
    struct search search = {.history = &run->history, missing};
    count_missing(&search);
    vector_foreach (root, &run->header.roots)
        if (search.incomplete)
            walk_tree(*root, look_at_entry, &search);
    free(search.devices.items);
}
