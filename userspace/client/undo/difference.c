/* Git compares the texts, many files in one call. It is given copies with numbers for names, and no settings.
 */
#include "client/undo/difference.h"

#include "client/child.h"
#include "client/options.h"
#include "lib/policy/read/load.h"

#define BATCH_FILES 1024
#define BATCH_BYTES (64 << 20)
/* As git does it. */
#define SNIFFED_BYTES 8000
#define TEXT_BYTES_MAX (32 << 20)

struct batch {
    struct stored_run *run;
    VECTOR(struct difference) differences;
    char *folder; /* of the copies, or NULL */
    uint64_t bytes;
    difference_printer *print;
    void *context;
};

const char *shown_path(const struct stored_run *run, uint32_t name, struct buffer *path)
{
    const char *whole = history_path(&run->history, name, path),
               *rest = text_after(whole, run->header.workspace);
    return !rest ? whole : !*rest ? "." : *rest == '/' ? rest + 1 : whole;
}

/* `saved` and `live` hold the result. NULL if it is lost. */
static const struct location *side_locate(struct stored_run *run, const struct difference *difference,
                                          enum side side, struct saved_file *saved, struct live_name *live)
{
    uint32_t file = name_at(&run->history, difference->names[OLD])->before;
    if (side == NEW)
        return live_open(&run->history, difference->names[NEW], 0, live) < 0 ? NULL : &live->location;
    saved_file_find(run, file, saved);
    return file_at(&run->history, file)->flags & FILE_SAVED ? &saved->location
           : open_holder(run, file, live)                   ? &live->location
                                                            : NULL;
}

int side_open(struct stored_run *run, const struct difference *difference, enum side side)
{
    struct saved_file saved;
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    const struct location *location = side_locate(run, difference, side, &saved, &live);
    struct stat status;
    if (!location)
        return -ENOENT;
    if (!S_ISLNK(difference->status[side].mode)) {
        AUTO_CLOSE int fd = location_open_file(location, O_RDONLY);
        return fd < 0 ? fd : fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ? -EINVAL : TAKE(fd, -1);
    }
    AUTO_FREE char *text = read_link(location->folder, location->name);
    AUTO_CLOSE int fd = text ? memfd_create("link", MFD_CLOEXEC) : -1;
    return fd < 0 || pwrite(fd, text, strlen(text), 0) < 0 ? -EIO : TAKE(fd, -1);
}

static bool has_content(const struct file_status *status)
{
    return S_ISREG(status->mode) || S_ISLNK(status->mode);
}

static void look_at_side(struct difference *difference, enum side side, int fd, bool counts)
{
    static char bytes[64 << 10];
    ssize_t size = pread(fd, bytes, counts ? sizeof bytes : SNIFFED_BYTES, 0);
    difference->binary |=
        difference->status[side].size > TEXT_BYTES_MAX || memchr(bytes, 0, MIN(MAX(size, 0), SNIFFED_BYTES));
    char last = '\n';
    for (off_t at = 0; counts && !difference->binary && size > 0;
         size = pread(fd, bytes, sizeof bytes, at += size)) {
        for (const char *line = bytes; (line = memchr(line, '\n', bytes + size - line)); line++)
            difference->lines[side]++;
        last = bytes[size - 1];
    }
    difference->lines[side] += last != '\n';
}

static int copy_for_git(struct batch *batch, const int fds[2])
{
    if (!batch->folder) {
        batch->folder = path_from(getenv("TMPDIR") ?: "/tmp", "agentguard-diff-XXXXXX");
        if (!mkdtemp(batch->folder))
            return -errno;
    }
    for (enum side side = OLD; side <= NEW; side++) {
        AUTO_FREE char *folder = path_from(batch->folder, side == OLD ? "a" : "b"),
                       *path = format_text("%s/%06zu", folder, batch->differences.count);
        TRY(batch->bytes ? 0 : make_folders(folder, 0700));
        AUTO_CLOSE int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        TRY(copy < 0 ? -errno : content_copy(fds[side], copy));
    }
    return 0;
}

static int add(struct batch *batch, struct difference difference)
{
    bool both = has_content(&difference.status[OLD]) && has_content(&difference.status[NEW]);
    AUTO_CLOSE int old = -1, new = -1;
    for (enum side side = OLD; side <= NEW && !difference.same_content; side++) {
        int fd = has_content(&difference.status[side]) ? side_open(batch->run, &difference, side) : -ENODATA;
        *(side == OLD ? &old : &new) = fd;
        difference.old_is_lost |= fd < 0 && fd != -ENODATA;
        if (fd >= 0 && difference.status[side].size)
            look_at_side(&difference, side, fd, !both);
    }
    if (both && old >= 0 && new >= 0)
        difference.same_content =
            difference.status[OLD].size == difference.status[NEW].size && contents_are_equal(old, new);
    difference.has_hunks = both && !difference.same_content && !difference.binary && !difference.old_is_lost;
    if (difference.has_hunks) {
        TRY(copy_for_git(batch, (int[]){old, new}));
        batch->bytes += 1 + difference.status[OLD].size + difference.status[NEW].size;
    }
    vector_push(&batch->differences, difference);
    return 0;
}

/* The user's PATH may lead into the workspace. */
static FILE *run_git(struct batch *batch, struct error *error)
{
    AUTO_FREE char *git =
        find_program("git", DEFAULT_PATH, "/") ?: find_program("git", getenv("PATH") ?: "", "/");
    if (!git || path_within(git, batch->run->header.workspace)) {
        fail(error, ENOENT, "diff needs git to compare texts; install it");
        return NULL;
    }
    AUTO_CLOSE int output = open(batch->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    output = output < 0 ? memfd_create("hunks", MFD_CLOEXEC) : output;
    struct child child;
    if (child_fork(&child, 0) == 0) {
        if (chdir(batch->folder) == 0 && dup2(output, STDOUT_FILENO) >= 0)
            execve(git,
                   (char **)WORDS("git", "diff", "--no-index", "--no-prefix", "--no-renames", "--no-color",
                                  "--text", "a", "b"),
                   (char **)WORDS("GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_DIR=/dev/null"));
        _exit(EXIT_CANNOT_EXECUTE);
    }
    int status = child_wait(&child);
    if ((status == 0 || status == 1) && lseek(output, 0, SEEK_SET) == 0)
        return fdopen(TAKE(output, -1), "r");
    fail(error, EIO, "git could not compare the texts");
    return NULL;
}

/* Takes one file's hunks off git's output, and counts their lines. */
static void take_hunks(FILE *output, struct difference *difference, struct buffer *hunks)
{
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    buffer_cut(hunks, 0);
    for (int first, sections = 0;
         (first = ungetc(getc(output), output)) != EOF && (first != 'd' || !sections++);) {
        ssize_t length = getline(&line, &room, output);
        if (length < 0 || (!hunks->length && first != '@'))
            continue;
        buffer_add(hunks, line, length);
        difference->lines[OLD] += first == '-';
        difference->lines[NEW] += first == '+';
    }
}

static void remove_copies(struct batch *batch)
{
    AUTO_FREE char *folder = TAKE(batch->folder, NULL);
    if (folder)
        remove_tree(folder);
    batch->bytes = 0;
}

static int print_batch(struct batch *batch, struct error *error)
{
    AUTO_FCLOSE FILE *output = batch->folder ? run_git(batch, error) : NULL;
    bool failed = batch->folder && !output;
    /* Before anything is printed, since a reader that goes away ends this process. */
    remove_copies(batch);
    if (failed)
        return -EIO;
    AUTO_BUFFER struct buffer text = {0};
    vector_foreach (difference, &batch->differences) {
        if (difference->has_hunks)
            take_hunks(output, difference, &text);
        AUTO_FCLOSE FILE *hunks =
            difference->has_hunks && text.length ? fmemopen(text.data, text.length, "r") : NULL;
        batch->print(batch->context, difference, hunks);
    }
    batch->differences.count = 0;
    return 0;
}

/* The name that the file at this one came from, if that is now empty and this one was; else zero. */
static uint32_t *find_renames(const struct history *history, const name_list *names)
{
    uint32_t *origins = allocate(history->files.count, sizeof *origins);
    vector_foreach (number, names) {
        const struct name *name = name_at(history, *number);
        const struct file *file = file_at(history, name->before);
        const struct name *now_at = name_at(history, file->name);
        if (VERDICT(history, *number) == AS_LEFT && !name->now &&
            has_content(&(struct file_status){.mode = file->mode}) && now_at->now == name->before &&
            !now_at->before && VERDICT(history, file->name) == AS_LEFT && !origins[name->before])
            origins[name->before] = *number;
    }
    return origins;
}

static int add_name(struct batch *batch, uint32_t number, const uint32_t *origins)
{
    struct history *history = &batch->run->history;
    const struct name *name = name_at(history, number);
    if (origins[name->before] == number)
        return 0;
    uint32_t origin = !name->before && file_at(history, name->now)->name == number ? origins[name->now] : 0;
    uint32_t before = name_at(history, origin ?: number)->before;
    AUTO_LIVE struct live_name live = NO_LIVE_NAME;
    bool changed_since = VERDICT(history, number) == CHANGED_SINCE;
    if (name->now || changed_since)
        live_open(history, number, 0, &live);
    struct difference difference = {{origin ?: number, number},
                                    {history_first_status(history, before, NULL), live.status},
                                    changed_since,
                                    .same_content = before == name->now && !changed_since &&
                                                    !(file_at(history, before)->flags & FILE_WRITTEN)};
    if (!before || !live.status.mode || !((difference.status[OLD].mode ^ live.status.mode) & S_IFMT))
        return add(batch, difference);
    /* A change of type is a removal and an addition. */
    struct difference removal = difference;
    removal.status[NEW] = difference.status[OLD] = (struct file_status){0};
    return add(batch, removal) ?: add(batch, difference);
}

int differences_print(struct stored_run *run, const name_list *names, difference_printer *print,
                      void *context, struct error *error)
{
    struct batch batch = {run, .print = print, context};
    AUTO_FREE uint32_t *origins = find_renames(&run->history, names);
    int result = 0;
    for (size_t at = 0; result == 0 && at < names->count && !ferror(stdout); at++) {
        if ((result = add_name(&batch, names->items[at], origins)) < 0)
            fail_system(error, result, "cannot copy files to %s", batch.folder);
        else if (at + 1 == names->count || batch.differences.count >= BATCH_FILES ||
                 batch.bytes >= BATCH_BYTES)
            result = print_batch(&batch, error);
    }
    remove_copies(&batch);
    free(batch.differences.items);
    return result;
}
