#include "client/enable/enable.h"
#include "client/output.h"

#define RECORD_FILE ENABLED_FOLDER "/made.json"
#define FILE_BYTES_MAX (16 << 20)
#define RECORD_ITEMS_MAX 256
/* The record has the paths that were made. Before a path, these say what else was done to it. */
#define WRITTEN "written:"
#define LINE_ADDED "line:"
#define LINE_END "line end:"

void edits_open(struct edits *edits, const char *home)
{
    *edits = (struct edits){home, .told = json_array()};
    AUTO_FREE char *path = path_from(home, RECORD_FILE);
    json_auto_t *record = json_load_file(path, 0, NULL);
    json_to_strings(record, RECORD_ITEMS_MAX, &edits->made);
}

static void tell(struct edits *edits, const char *path, const char *change)
{
    if (change)
        json_array_append_new(edits->told,
                              json_pack("{so ss}", "path", json_for_people(path), "change", change));
}

static void note_made(struct edits *edits, const char *prefix, const char *path)
{
    AUTO_FREE char *item = format_text("%s%s", prefix, path);
    if (!strings_have(&edits->made, item))
        vector_push(&edits->made, TAKE(item, NULL));
}

static int make_folder_for(struct edits *edits, const char *path, struct error *error)
{
    AUTO_FREE char *folder = path_folder(path);
    if (!*folder || access(folder, F_OK) == 0)
        return 0;
    TRY(make_folder_for(edits, folder, error));
    if (mkdir(folder, 0700) < 0)
        return fail_system(error, errno, "cannot make %s", folder);
    note_made(edits, "", folder);
    return 0;
}

int edits_put(struct edits *edits, const char *path, const char *text, mode_t mode, const char *change,
              struct error *error)
{
    AUTO_BUFFER struct buffer before = {0};
    if (read_regular_file(path, FILE_BYTES_MAX, &before) == 0 && !strcmp(before.data, text))
        return 0;
    TRY(make_folder_for(edits, path, error));
    int result = replace_file(path, text, strlen(text), mode);
    if (result < 0)
        return fail_system(error, result, "cannot write %s", path);
    if (change)
        note_made(edits, WRITTEN, path);
    tell(edits, path, change);
    return 0;
}

int edits_remove(struct edits *edits, const char *path, struct error *error)
{
    if (unlink(path) < 0)
        return errno == ENOENT ? 0 : fail_system(error, errno, "cannot remove %s", path);
    tell(edits, path, "removed");
    return 0;
}

/* The start of the line, or NULL. An editor may have indented it, or changed how it ends. */
static char *find_line(const struct buffer *text, const char *line, size_t *length)
{
    for (char *at = text->data, *end; at && at < text->data + text->length; at = end + 1) {
        end = memchr(at, '\n', text->data + text->length - at) ?: text->data + text->length;
        const char *rest = text_after(at + strspn(at, " \t"), line);
        *length = end - at + (*end == '\n');
        if (rest && rest + strspn(rest, " \t\r") == end)
            return at;
    }
    return NULL;
}

/* In place, so that the file keeps its links, its owner and its mode. */
int edits_add_line(struct edits *edits, const char *path, const char *line, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = read_regular_file(path, FILE_BYTES_MAX, &text);
    note_made(edits, LINE_ADDED, path);
    if (find_line(&text, line, &(size_t){0}))
        return 0;
    if (result == -ENOENT) {
        TRY(make_folder_for(edits, path, error));
        note_made(edits, "", path);
    }
    bool lacks_end = text.length && text.data[text.length - 1] != '\n';
    AUTO_FREE char *added = format_text("%s%s\n", lacks_end ? "\n" : "", line);
    AUTO_CLOSE int fd =
        result < 0 && result != -ENOENT ? -1 : open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || write_whole(fd, added, strlen(added)) < 0)
        return fail(error, EIO, "cannot change %s (%s); put this line at its end, and try again: %s", path,
                    strerror(result < 0 && result != -ENOENT ? -result : errno), line);
    if (lacks_end)
        note_made(edits, LINE_END, path);
    tell(edits, path, result == -ENOENT ? "made, with one line" : "one line added");
    return 0;
}

static int remove_line(struct edits *edits, const char *path, const char *line, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t length;
    read_regular_file(path, FILE_BYTES_MAX, &text);
    const char *start = find_line(&text, line, &length);
    if (!start)
        return 0;
    size_t kept = start - text.data, rest = text.length - kept - length;
    if (!kept && !rest && strings_have(&edits->made, path))
        return edits_remove(edits, path, error);
    AUTO_FREE char *line_end = format_text(LINE_END "%s", path);
    kept -= kept && !rest && strings_have(&edits->made, line_end);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || pwrite(fd, start + length, rest, (off_t)kept) != (ssize_t)rest ||
        ftruncate(fd, (off_t)(kept + rest)) < 0)
        return fail(error, EIO, "cannot change %s (%s); take this line out of it, and try again: %s", path,
                    strerror(errno), line);
    tell(edits, path, "one line removed");
    return remove_line(edits, path, line, error);
}

int edits_take_back(struct edits *edits, const char *line, struct error *error)
{
    vector_foreach (item, &edits->made) {
        const char *edited = text_after(*item, LINE_ADDED), *written = text_after(*item, WRITTEN);
        TRY(edited    ? remove_line(edits, edited, line, error)
            : written ? edits_remove(edits, written, error)
                      : 0);
    }
    return 0;
}

int edits_close(struct edits *edits, bool keep, struct error *error)
{
    AUTO_FREE char *path = path_from(edits->home, RECORD_FILE);
    json_auto_t *record = json_from_strings(&edits->made);
    AUTO_FREE char *text = json_line(record);
    if (keep)
        return edits_put(edits, path, text, 0600, NULL, error);
    unlink(path);
    for (size_t at = edits->made.count; at-- > 0;)
        if (edits->made.items[at][0] == '/')
            rmdir(edits->made.items[at]);
    return 0;
}
