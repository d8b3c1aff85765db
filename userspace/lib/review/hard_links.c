/*
 * A file that needs review may have had other names before the run. A change by one of those would pass
 * unheld, so the name that needs review first gets a copy of its own. So does a package's file before it
 * changes, since pnpm and uv link those to a store from which the user's other projects run.
 */
#include "lib/review/holder.h"

static int note_reviewed_file(void *context, const char *path, const struct dirent *entry)
{
    struct holder *holder = context;
    uint8_t review = review_at(&holder->repositories, path);
    struct stat status;
    if (entry->d_type == DT_DIR)
        return review & REVIEW_BENEATH ? 0 : WALK_PAST;
    if (review & REVIEW_CONTENT && lstat(path, &status) == 0)
        vector_push(&holder->reviewed_files, (struct reviewed_file){status.st_ino, copy_text(path)});
    return 0;
}

static int give_own_copy(struct holder *holder, struct reviewed_file *reviewed)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    TRY(holder_open_run(holder));
    LOCK_HELD(holder->folder);
    TRY(real_file_find(reviewed->path, &file));
    if (file.status.inode != reviewed->inode)
        return 0;
    int watched = holder->method->watches ? holder->method->watches(holder, &file.location) : 0;
    if (watched != 0)
        return MIN(watched, 0);
    TRY(holder_keep_for_undo(holder, reviewed->path, NULL)
            ?: location_open(&file.location, reviewed->path, S_IWUSR));
    TRY(place_file(&file.location, &file.location, false));
    holder_note_placed(holder, reviewed->path);
    TRY(location_status(&file.location, &file.status));
    struct taken *taken = holder_find(holder, reviewed->path);
    if (taken && taken->outside.inode == reviewed->inode)
        taken->outside = file.status;
    reviewed->inode = file.status.inode;
    return 0;
}

static bool has_moved(const struct holder *holder, uint64_t inode)
{
    struct stat status;
    vector_foreach (file, &holder->reviewed_files)
        if (file->inode == inode && (lstat(file->path, &status) < 0 || status.st_ino != inode))
            return true;
    return false;
}

int holder_break_links(struct holder *holder, const char *path, uint64_t inode)
{
    if (holder->folder_path && (!holder->has_listed_files || has_moved(holder, inode))) {
        holder_forget_files(holder);
        TRY(walk_tree(holder->workspace, note_reviewed_file, holder));
        holder->has_listed_files = true;
    }
    vector_foreach (file, &holder->reviewed_files)
        if (file->inode == inode && !(path && strcmp(file->path, path) == 0))
            TRY(give_own_copy(holder, file));
    return 0;
}

bool is_in_package(const char *path)
{
    return strstr(path, "/node_modules/") || strstr(path, "/site-packages/");
}

struct search {
    struct interner *seen;
    const struct file_status *wanted;
};

static int find_ordinary_name(void *context, const char *path, const struct dirent *entry)
{
    struct search *search = context;
    struct stat status;
    if (entry->d_type == DT_DIR)
        return words_have(WORDS("node_modules", "site-packages", ".git"), entry->d_name) ? WALK_PAST : 0;
    intern(search->seen, &entry->d_ino, sizeof entry->d_ino);
    return entry->d_ino == search->wanted->inode && lstat(path, &status) == 0 &&
                   status_from_stat(&status, 0).changed == search->wanted->changed && !is_in_package(path)
               ? WALK_STOP
               : 0;
}

/* It could be changed by that name anyway. An install changes many files, so most are ruled out with no walk.
 */
static bool has_ordinary_name(struct holder *holder, const struct file_status *file)
{
    struct interner *seen = &holder->ordinary_inodes;
    return (!seen->entries.count || intern_find(seen, &file->inode, sizeof file->inode) != NOT_INTERNED) &&
           walk_tree(holder->workspace, find_ordinary_name, &(struct search){seen, file}) == WALK_STOP;
}

int holder_unshare_package_file(struct holder *holder, const char *path, uint64_t inode)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    TRY(holder->folder_path ? real_file_find(path, &file) : -EACCES);
    if (file.status.inode == inode && has_ordinary_name(holder, &file.status))
        return 0;
    return give_own_copy(holder, &(struct reviewed_file){inode, (char *)path}) ?: -ESTALE;
}
