/* Only a walk finds a hard link's other names. It reads folders alone, and stops once it has them all. */
#include "client/undo/judge.h"

struct sought {
    uint64_t inode;
    uint32_t file;
    uint32_t missing; /* names */
};

struct search {
    struct history *history;
    VECTOR(struct sought) files;
    size_t incomplete;
};

static int compare_inodes(const void *one, const void *other)
{
    uint64_t first = ((const struct sought *)one)->inode, second = ((const struct sought *)other)->inode;
    return (first > second) - (first < second);
}

static struct sought *find_sought(const struct search *search, uint64_t inode)
{
    return bsearch(&(struct sought){.inode = inode}, search->files.items, search->files.count,
                   sizeof(struct sought), compare_inodes);
}

static int look_at_entry(void *context, const char *path, const struct dirent *entry)
{
    struct search *search = context;
    struct history *history = search->history;
    struct sought *sought = find_sought(search, entry->d_ino);
    AUTO_LOCATION struct location location = NO_LOCATION;
    struct file_status status;
    if (!sought || !sought->missing || location_open(&location, path, 0) < 0 ||
        location_status(&location, &status) < 0 ||
        status.device != history_first_status(history, sought->file, NULL).device)
        return 0;
    uint32_t name = history_find_path(history, path, true);
    if (name_at(history, name)->flags & NAME_TOUCHED)
        return 0;
    RECORD(history, RECORD_BEFORE, .name = name, .file = sought->file);
    return --sought->missing == 0 && --search->incomplete == 0 ? WALK_STOP : 0;
}

static void list_sought(struct search *search)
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
        if (status.links > known[file])
            vector_push(&search->files, (struct sought){status.inode, file, status.links - known[file]});
    }
}

void find_other_names(struct stored_run *run)
{
    struct search search = {.history = &run->history};
    list_sought(&search);
    search.incomplete = search.files.count;
    if (search.incomplete)
        qsort(search.files.items, search.files.count, sizeof(struct sought), compare_inodes);
    vector_foreach (root, &run->header.roots)
        if (search.incomplete)
            walk_tree(*root, look_at_entry, &search);
    free(search.files.items);
}
