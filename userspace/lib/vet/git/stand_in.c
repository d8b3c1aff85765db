/*
 * Git dies of a tracked file that it cannot open, and takes a missing one for removed. So where such a file
 * is hidden, git is shown the index's version, and finds nothing changed.
 */
#include "lib/compiled_policy/gates.h"
#include "lib/vet/git/git.h"
#include "lib/vet/git/program.h"
#include "lib/vet/reach.h"

#define INDEX_BYTES_MAX (256 << 20)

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

/* It is judged as it was opened, since a sandbox may swap any folder on the way. */
static int open_if_readable(struct reach *reach, int folder, const char *path)
{
    AUTO_CLOSE int file = openat(folder, path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *real = file >= 0 ? read_link(AT_FDCWD, DESCRIPTOR_PATH(file)) : NULL;
    return real && reach_state(reach, real)->rights & RIGHT_READ ? TAKE(file, -1) : -1;
}

static bool index_names(int index, const char *object)
{
    AUTO_BUFFER struct buffer bytes = {0}, name = {0};
    for (const char *at = object; at[0] && at[1]; at += 2)
        buffer_add(&name, &(char){(char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16)}, 1);
    return read_regular_file(DESCRIPTOR_PATH(index), INDEX_BYTES_MAX, &bytes) == 0 && bytes.length &&
           name.length && memmem(bytes.data, bytes.length, name.data, name.length);
}

/* A sandbox can lead git to any repository of the user's, by a pointer or by alternates. */
static bool sandbox_could_read(const struct compiled_policy *compiled, int folder, const char *object)
{
    CLEANUP(reach_clear) struct reach reach = {.compiled = compiled};
    AUTO_BUFFER struct buffer paths = {0}, counts = {0};
    if (!git_run(folder, -1, WORDS("rev-parse", "--git-path", "index", "--git-path", "objects"), &paths) ||
        !git_run(folder, -1, WORDS("count-objects", "--verbose"), &counts))
        return false;
    char *rest = paths.data;
    AUTO_CLOSE int index = open_if_readable(&reach, folder, strsep(&rest, "\n"));
    AUTO_CLOSE int objects = rest ? open_if_readable(&reach, folder, strsep(&rest, "\n")) : -1;
    for (char *lines = counts.data, *line; objects >= 0 && (line = strsep(&lines, "\n"));)
        if (text_after(line, "alternate: ")) {
            close_descriptor(&objects);
            objects = open_if_readable(&reach, folder, text_after(line, "alternate: "));
        }
    return index >= 0 && objects >= 0 && index_names(index, object);
}

/* The index has the size that the file had in the work tree, which tells whether its lines ended in CRLF. */
static bool read_as_checked_out(int folder, const char *name, const char *object, struct buffer *content)
{
    AUTO_BUFFER struct buffer entry = {0}, with_crlf = {0};
    if (!git_run(folder, -1, WORDS("cat-file", "blob", object), content) ||
        !list_entry(folder, name, "--debug", &entry))
        return false;
    for (size_t at = 0; at < content->length; at++) {
        buffer_add_text(&with_crlf, content->data[at] == '\n' ? "\r" : "");
        buffer_add(&with_crlf, &content->data[at], 1);
    }
    AUTO_FREE char *size = format_text("\n  size: %zu\t", with_crlf.length);
    if (strstr(entry.data, size))
        with_crlf = TAKE(*content, with_crlf);
    return true;
}

char *git_make_stand_in(const struct compiled_policy *compiled, int folder, const char *name)
{
    const char *temp = gates_value(&compiled->gates, WORKSPACE_SECTION, "temp");
    AUTO_BUFFER struct buffer entry = {0}, content = {0};
    AUTO_CLOSE int place = temp ? open(temp, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    AUTO_STRINGS strings fields =
        place >= 0 && list_entry(folder, name, "--stage", &entry) ? split_words(entry.data) : (strings){0};
    /* Mode, object and stage. Any other stage is one side of a conflict. */
    if (fields.count < 3 || !text_after(fields.items[0], "100") || strcmp(fields.items[2], "0") != 0 ||
        is_filtered(folder, name))
        return NULL;
    const char *object = fields.items[1];
    AUTO_FREE char *own = format_text(".index-%s-%s", fields.items[0], object);
    mode_t mode = strcmp(fields.items[0], "100755") == 0 ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool is_there =
        faccessat(place, own, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
        (sandbox_could_read(compiled, folder, object) &&
         read_as_checked_out(folder, name, object, &content) && write_stand_in(place, own, mode, &content));
    return is_there ? path_from(temp, own) : NULL;
}
