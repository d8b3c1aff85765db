/*
 * Git dies of a tracked file that it cannot open, and takes a missing one for removed. So where such a file
 * is hidden, git is shown the index's status and version, and finds nothing changed.
 */
#include "lib/base/sha256.h"
#include "lib/compiled_policy/gates.h"
#include "lib/vet/git/git.h"
#include "lib/vet/git/program.h"
#include "lib/vet/reach.h"

#define INDEX_BYTES_MAX (256 << 20)
#define OBJECT_DIGITS_MAX "64"

struct index_entry {
    char object[SHA256_DIGEST_STRING_LENGTH];
    struct statx status; /* as git last saw it */
};

/* For a regular file. Any stage but the first is one side of a conflict. */
static bool read_entry(int folder, const char *name, struct index_entry *entry)
{
    AUTO_FREE char *only = format_text(":(literal)%s", name);
    AUTO_BUFFER struct buffer text = {0};
    struct statx *status = &entry->status;
    *status = (struct statx){.stx_nlink = 1, .stx_blksize = BUFSIZ};
    return git_run(folder, -1, WORDS("ls-files", "--stage", "--debug", "--", only), &text) && text.length &&
           sscanf(text.data,
                  "%ho %" OBJECT_DIGITS_MAX "s 0%*[^\n] ctime: %lld:%u mtime: %lld:%u dev: %*u ino: %llu "
                  "uid: %u gid: %u size: %llu",
                  &status->stx_mode, entry->object, &status->stx_ctime.tv_sec, &status->stx_ctime.tv_nsec,
                  &status->stx_mtime.tv_sec, &status->stx_mtime.tv_nsec, &status->stx_ino, &status->stx_uid,
                  &status->stx_gid, &status->stx_size) == 10 &&
           S_ISREG(status->stx_mode);
}

/*
 * An edit in the second of the last one may leave the status as it was. Only the content then tells git of
 * it, so with a stand-in git would write an index that takes the user's edit for no change, outside too.
 */
static bool only_content_differs(int folder, const char *name, const struct statx *noted)
{
    struct stat real;
    return fstatat(folder, name, &real, AT_SYMLINK_NOFOLLOW) < 0 ||
           ((uint64_t)real.st_size == noted->stx_size && real.st_mtim.tv_sec == noted->stx_mtime.tv_sec);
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
static bool read_as_checked_out(int folder, const struct index_entry *entry, struct buffer *content)
{
    AUTO_BUFFER struct buffer with_crlf = {0};
    if (!git_run(folder, -1, WORDS("cat-file", "blob", entry->object), content))
        return false;
    for (size_t at = 0; at < content->length; at++) {
        buffer_add_text(&with_crlf, content->data[at] == '\n' ? "\r" : "");
        buffer_add(&with_crlf, &content->data[at], 1);
    }
    if (with_crlf.length == entry->status.stx_size)
        with_crlf = TAKE(*content, with_crlf);
    return true;
}

static char *make_copy(const struct compiled_policy *compiled, int folder, const struct index_entry *entry)
{
    const char *temp = gates_value(&compiled->gates, WORKSPACE_SECTION, "temp");
    AUTO_CLOSE int place = temp ? open(temp, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    AUTO_FREE char *own =
        format_text(".index-%o-%s-%llu", entry->status.stx_mode, entry->object, entry->status.stx_size);
    AUTO_BUFFER struct buffer content = {0};
    bool is_there = faccessat(place, own, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
                    (sandbox_could_read(compiled, folder, entry->object) &&
                     read_as_checked_out(folder, entry, &content) &&
                     write_stand_in(place, own, entry->status.stx_mode & (S_IRUSR | S_IXUSR), &content));
    return is_there ? path_from(temp, own) : NULL;
}

bool git_find_stand_in(const struct compiled_policy *compiled, int folder, const char *name,
                       struct statx *status, char **copy)
{
    struct index_entry entry;
    if (!read_entry(folder, name, &entry))
        return false;
    if (!only_content_differs(folder, name, &entry.status) && !is_filtered(folder, name))
        *copy = make_copy(compiled, folder, &entry);
    /* Git reads as much as it is told is there. It notes no size while it doubts a status. */
    if (!*copy || statx(AT_FDCWD, *copy, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, status) < 0 ||
        status->stx_size == entry.status.stx_size)
        *status = entry.status;
    return S_ISREG(status->stx_mode) && (*copy || status->stx_size);
}
