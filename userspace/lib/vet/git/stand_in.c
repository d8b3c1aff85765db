/*
 * Git dies of a tracked file that it cannot open, and takes a missing one for removed. So where such a file
 * is hidden, git is shown the index's version, and finds nothing changed.
 */
#include "lib/vet/git/git.h"
#include "lib/vet/git/program.h"

static bool list_entry(int folder, const char *name, const char *form, struct buffer *entry)
{
    AUTO_FREE char *only = format_text(":(literal)%s", name);
    return git_run(folder, -1, WORDS("ls-files", form, "--", only), entry) && entry->length;
}

bool git_index_matches(int folder, const char *name)
{
    struct stat status;
    AUTO_BUFFER struct buffer entry = {0};
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !list_entry(folder, name, "--debug", &entry))
        return false;
    AUTO_FREE char *times = format_text("  ctime: %u:%u\n  mtime: %u:%u\n", (unsigned)status.st_ctim.tv_sec,
                                        (unsigned)status.st_ctim.tv_nsec, (unsigned)status.st_mtim.tv_sec,
                                        (unsigned)status.st_mtim.tv_nsec);
    return strstr(entry.data, times);
}

/* Git would put the stored form through the filter once more, and commit that. */
static bool is_filtered(int folder, const char *name)
{
    AUTO_BUFFER struct buffer set = {0};
    AUTO_FREE char *path = path_from(".", name);
    return !git_run(folder, -1, WORDS("check-attr", "--all", "--", path), &set) ||
           strstr(set.data, ": filter: ") || strstr(set.data, ": working-tree-encoding: ");
}

/* With an old time, git need not doubt the status that it has noted. */
static bool write_stand_in(int temp, const char *name, mode_t mode, const struct buffer *content)
{
    AUTO_CLOSE int file = openat(temp, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    return file >= 0 && write_whole(file, content->data, content->length) == 0 &&
           futimens(file, (struct timespec[]){{1, 0}, {1, 0}}) == 0 &&
           (linkat(AT_FDCWD, DESCRIPTOR_PATH(file), temp, name, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST);
}

char *git_make_stand_in(int folder, const char *name, const char *temp)
{
    AUTO_BUFFER struct buffer entry = {0}, content = {0};
    AUTO_CLOSE int place = temp ? open(temp, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    AUTO_STRINGS strings fields =
        place >= 0 && list_entry(folder, name, "--stage", &entry) ? split_words(entry.data) : (strings){0};
    /* Mode, object and stage. Any other stage is one side of a conflict. */
    if (fields.count < 3 || !text_after(fields.items[0], "100") || strcmp(fields.items[2], "0") != 0 ||
        is_filtered(folder, name))
        return NULL;
    AUTO_FREE char *own = format_text(".index-%s-%s", fields.items[0], fields.items[1]);
    mode_t mode = strcmp(fields.items[0], "100755") == 0 ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool is_there = faccessat(place, own, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
                    (git_run(folder, -1, WORDS("cat-file", "blob", fields.items[1]), &content) &&
                     write_stand_in(place, own, mode, &content));
    return is_there ? path_from(temp, own) : NULL;
}
