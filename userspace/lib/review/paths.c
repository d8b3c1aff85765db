/* The paths that a run has taken. */
#include "lib/review/holder.h"

struct taken *holder_find(const struct holder *holder, const char *path)
{
    uint32_t number = intern_find(&holder->paths, path, strlen(path));
    return number == NOT_INTERNED ? NULL : holder->taken.items[number];
}

struct taken *holder_add(struct holder *holder, const char *path, uint8_t review)
{
    struct taken *taken = allocate(1, sizeof *taken);
    *taken = (struct taken){.key = held_key_of(path), copy_text(path), review, .anchor = -1, .original = -1};
    intern(&holder->paths, path, strlen(path));
    vector_push(&holder->taken, taken);
    holder->reviewed += (review & (REVIEW_CONTENT | REVIEW_LINK)) != 0;
    return taken;
}

static int by_path_descending(const void *one, const void *other)
{
    return strcmp((*(struct taken *const *)other)->path, (*(struct taken *const *)one)->path);
}

void holder_sort(struct holder *holder)
{
    if (holder->taken.count)
        qsort(holder->taken.items, holder->taken.count, sizeof(struct taken *), by_path_descending);
    interner_clear(&holder->paths);
    vector_foreach (taken, &holder->taken)
        intern(&holder->paths, (*taken)->path, strlen((*taken)->path));
}

void holder_forget_files(struct holder *holder)
{
    vector_foreach (file, &holder->reviewed_files)
        free(file->path);
    holder->reviewed_files.count = 0;
    holder->has_listed_files = false;
}

void holder_clear(struct holder *holder)
{
    vector_foreach (taken, &holder->taken) {
        close_descriptor(&(*taken)->anchor);
        close_descriptor(&(*taken)->original);
        free((*taken)->path);
        free(*taken);
    }
    free(holder->taken.items);
    holder_forget_files(holder);
    free(holder->reviewed_files.items);
    interner_clear(&holder->paths);
    interner_clear(&holder->warned);
    interner_clear(&holder->ordinary_inodes);
    mounts_clear(&holder->repositories.mounts);
    free(holder->repositories.list.items);
    free(holder->folder_path);
    free(holder->run_id);
    free(holder->workspace);
    close_descriptor(&holder->run);
    close_descriptor(&holder->folder);
}
