#include "lib/undo/coverage.h"

#include "lib/base/pattern.h"
#include "lib/compiled_policy/undo_settings.h"

#define MARKERS WORDS("CACHEDIR.TAG", "pyvenv.cfg")
/* In the store: a file for each folder in which a sandbox put a marker above older files. */
#define VOID_MARKERS_FOLDER "void.markers"

void coverage_read(struct coverage *coverage, const strings *gates)
{
    *coverage = (struct coverage){.roots = gates_values(gates, UNDO_RUN_SECTION, "root"),
                                  gates_values(gates, UNDO_RUN_SECTION, "excluded")};
    AUTO_STRINGS strings skipped = gates_values(gates, UNDO_RUN_SECTION, "skipped");
    vector_foreach (pattern, &skipped) {
        strings *list = words_have(MARKERS, *pattern) ? &coverage->markers : &coverage->skipped;
        vector_push(list, copy_text(*pattern));
    }
}

void coverage_clear(struct coverage *coverage)
{
    strings_clear(&coverage->roots);
    strings_clear(&coverage->excluded);
    strings_clear(&coverage->skipped);
    strings_clear(&coverage->markers);
    free(coverage->devices.items);
    *coverage = (struct coverage){0};
}

static const char *path_in(const struct history *history, uint32_t folder, const char *text)
{
    static struct buffer path;
    history_path(history, folder, &path);
    buffer_add_text(&path, "/");
    buffer_add_text(&path, text);
    return path.data;
}

static bool is_skipped(const struct coverage *coverage, const struct stored_run *run, uint32_t folder,
                       const char *text)
{
    const char *path = NULL;
    vector_foreach (pattern, &coverage->skipped)
        if (**pattern == '/'
                ? pattern_covers(*pattern, path = path ?: path_in(&run->history, folder, text))
                : (**pattern == *text || **pattern == '*' || **pattern == '?' || **pattern == '\\') &&
                      pattern_covers(*pattern, text))
            return true;
    return false;
}

/* Only a grant above the home holds a cache or an agent's state, and no workspace is left out for them. */
static bool is_excluded(const struct coverage *coverage, const struct stored_run *run, const char *path)
{
    return !path_within(path, run->header.workspace) && patterns_cover(&coverage->excluded, path);
}

bool coverage_in_workspace(const struct coverage *coverage, const struct history *history, uint32_t folder)
{
    while (folder > coverage->workspace)
        folder = name_at(history, folder)->folder;
    return folder && folder == coverage->workspace;
}

enum cover cover_of_name(struct coverage *coverage, struct stored_run *run, uint32_t folder, const char *text)
{
    enum cover above = cover_of_folder(coverage, run, folder);
    if (!coverage->roots.count || above == COVER_SKIPPED)
        return above;
    /* Most changes end here. */
    if (above == COVER_FULL && coverage_in_workspace(coverage, &run->history, folder))
        return is_skipped(coverage, run, folder, text) ? COVER_SKIPPED : COVER_FULL;
    const char *path = path_in(&run->history, folder, text);
    if (above == COVER_OUTSIDE)
        return patterns_cover(&coverage->roots, path) && !is_excluded(coverage, run, path) ? COVER_FULL
                                                                                           : COVER_OUTSIDE;
    if (is_excluded(coverage, run, path))
        return COVER_OUTSIDE;
    return path_within(run->header.workspace, path) || !is_skipped(coverage, run, folder, text)
               ? COVER_FULL
               : COVER_SKIPPED;
}

/* A folder's birth tells it from a later one with its inode. */
static char *void_marker_path(const struct stored_run *run, int folder)
{
    struct statx status = {0};
    statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status);
    AUTO_FREE char *store = path_folder(run->header.folder);
    return format_text("%s/" VOID_MARKERS_FOLDER "/%llu-%lld.%u", store, status.stx_ino,
                       status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

/* A marker that is younger than the run may be another sandbox's, which has not been judged yet. */
static bool has_marker(const struct coverage *coverage, const struct stored_run *run, struct location *inside)
{
    vector_foreach (marker, &coverage->markers) {
        struct file_status status;
        inside->name = *marker;
        if (location_status(inside, &status) < 0 || !S_ISREG(status.mode) ||
            status.changed >= run->header.started)
            continue;
        AUTO_FREE char *path = void_marker_path(run, inside->folder);
        return access(path, F_OK) < 0;
    }
    return false;
}

static uint16_t device_number(struct coverage *coverage, uint64_t device)
{
    vector_foreach (known, &coverage->devices)
        if (*known == device)
            return known - coverage->devices.items + 1;
    vector_push(&coverage->devices, device);
    return coverage->devices.count;
}

/* The folder above it has been looked at. */
static void look_at_folder(struct coverage *coverage, struct stored_run *run, uint32_t folder)
{
    struct history *history = &run->history;
    uint32_t above = name_at(history, folder)->folder;
    enum cover cover = folder ? cover_of_name(coverage, run, above, history_text(history, folder))
                       : coverage->roots.count ? COVER_OUTSIDE
                                               : COVER_FULL;
    AUTO_FREE char *path = copy_text(path_in(history, folder, ""));
    AUTO_LOCATION struct location inside = NO_LOCATION;
    bool exists = location_open(&inside, path, 0) == 0;
    path[strlen(path) - 1] = '\0';
    if (cover == COVER_FULL && name_at(history, above)->scratch == COVER_FULL &&
        !path_within(run->header.workspace, path) &&
        (file_at(history, name_at(history, folder)->now)->flags & FILE_MARKED ||
         (exists && has_marker(coverage, run, &inside))))
        cover = COVER_SKIPPED;
    if (strcmp(path, run->header.workspace) == 0)
        coverage->workspace = folder;
    name_at(history, folder)->scratch = cover;
    name_at(history, folder)->device =
        exists ? device_number(coverage, inside.device) : name_at(history, above)->device;
}

enum cover cover_of_folder(struct coverage *coverage, struct stored_run *run, uint32_t folder)
{
    const struct history *history = &run->history;
    while (!name_at(history, folder)->scratch) {
        uint32_t highest = folder;
        while (highest && !name_at(history, name_at(history, highest)->folder)->scratch)
            highest = name_at(history, highest)->folder;
        look_at_folder(coverage, run, highest);
    }
    return name_at(history, folder)->scratch;
}

uint64_t device_of_folder(struct coverage *coverage, struct stored_run *run, uint32_t folder)
{
    cover_of_folder(coverage, run, folder);
    uint16_t number = name_at(&run->history, folder)->device;
    return number ? coverage->devices.items[number - 1] : 0;
}

bool coverage_passes_over(struct coverage *coverage, struct stored_run *run, uint32_t folder)
{
    enum cover cover = cover_of_folder(coverage, run, folder);
    if (cover != COVER_OUTSIDE)
        return cover == COVER_SKIPPED;
    AUTO_BUFFER struct buffer path = {0};
    history_path(&run->history, folder, &path);
    vector_foreach (root, &coverage->roots) {
        AUTO_FREE char *above = path_folder(*root);
        if (pattern_covers(above, path.data) && !is_excluded(coverage, run, path.data))
            return false;
    }
    return true;
}

struct marked_folder {
    struct history *history;
    int64_t time;
};

static int stop_at_older_file(void *context, const char *path, const struct dirent *)
{
    const struct marked_folder *marked = context;
    const struct name *name = name_at(marked->history, history_find_path(marked->history, path, false));
    if (name->now)
        return name->before || file_at(marked->history, name->now)->flags & FILE_FOUND ? WALK_STOP : 0;
    return birth_of(AT_FDCWD, path) < marked->time - TICK_NANOSECONDS ? WALK_STOP : 0;
}

static void make_marker_void(const struct stored_run *run, const char *folder)
{
    AUTO_FREE char *inner = format_text("%s/", folder);
    AUTO_LOCATION struct location inside = NO_LOCATION;
    if (location_open(&inside, inner, 0) < 0)
        return;
    AUTO_FREE char *path = void_marker_path(run, inside.folder);
    mode_t mask = umask(077);
    make_folders(path, 0700);
    umask(mask);
}

void coverage_note_name(struct coverage *coverage, struct stored_run *run, uint32_t name, int64_t time)
{
    struct history *history = &run->history;
    uint32_t folder = name_at(history, name)->folder, file = name_at(history, folder)->now;
    if (!words_have(MARKERS, history_text(history, name)) ||
        cover_of_folder(coverage, run, folder) != COVER_FULL)
        return;
    AUTO_BUFFER struct buffer path = {0};
    history_path(history, folder, &path);
    if (!file || name_at(history, folder)->before || file_at(history, file)->flags & FILE_FOUND ||
        walk_tree(path.data, stop_at_older_file, &(struct marked_folder){history, time}) != 0)
        return make_marker_void(run, path.data);
    if (!strings_have(&coverage->markers, history_text(history, name)))
        return;
    history_set_status(history, file, &(struct file_status){.mode = S_IFDIR}, FILE_MARKED | FILE_LOOSE_MODE);
    /* Whatever lies in it was named after it. */
    for (uint32_t later = folder; later < history->names.count; later++)
        if (later == folder || !name_at(history, name_at(history, later)->folder)->scratch)
            name_at(history, later)->scratch = COVER_UNKNOWN;
}
