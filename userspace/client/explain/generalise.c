#include "client/explain/generalise.h"

#define SIBLINGS_FOR_A_FOLDER 3

static bool matches_any(const char *path, const char *const patterns[], size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (fnmatch(patterns[index], path, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

bool folder_is_shared(const char *folder, const char *home, const char *workspace)
{
    static const char *const SYSTEM[] = {"",       "/*",       "/home/*",   "/var/*",      "/proc/*",
                                         "/usr/*", "/dev/shm", "/run/user", "/run/user/*", "/dev/pts"};
    static const char *const OWN[] = {"/.config",   "/.cache",  "/.local",    "/.local/*",
                                      "/Documents", "/Desktop", "/Downloads", "/snap"};
    if (path_within(home, folder) || (path_within(workspace, folder) && strcmp(workspace, folder) != 0))
        return true;
    return path_within(folder, home) ? matches_any(folder + strlen(home), OWN, COUNT_OF(OWN))
                                     : matches_any(folder, SYSTEM, COUNT_OF(SYSTEM));
}

/* With the slash lowest, a folder is followed at once by all that lies in it. */
static int compare_paths(const void *left, const void *right)
{
    const unsigned char *a = *(const unsigned char *const *)left;
    const unsigned char *b = *(const unsigned char *const *)right;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 1 : *a ? *a + 1 : 0) - (*b == '/' ? 1 : *b ? *b + 1 : 0);
}

static void drop_covered(strings *paths)
{
    if (paths->count)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
    size_t kept = 0;
    vector_foreach (path, paths) {
        if (kept && path_within(*path, paths->items[kept - 1]))
            free(*path);
        else
            paths->items[kept++] = *path;
    }
    paths->count = kept;
}

/* How many names directly in the folder lead to one of the paths from `first` on. */
static size_t count_branches(const strings *paths, size_t first, const char *folder)
{
    size_t branches = 0;
    AUTO_FREE char *branch = NULL;
    for (size_t index = first; index < paths->count && path_within(paths->items[index], folder); index++) {
        const char *path = paths->items[index];
        if (branch && path_within(path, branch))
            continue;
        if (++branches == SIBLINGS_FOR_A_FOLDER)
            break;
        free(branch);
        branch = format_text("%.*s", (int)(strchrnul(path + strlen(folder) + 1, '/') - path), path);
    }
    return branches;
}

void generalise_paths(strings *paths, const char *home, const char *workspace)
{
    drop_covered(paths);
    for (size_t index = 0; index < paths->count; index++) {
        char *path = paths->items[index];
        const char *before = index ? paths->items[index - 1] : "";
        /* A folder is weighed once, at the first path in it. */
        for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
            AUTO_FREE char *folder = format_text("%.*s", (int)(slash - path), path);
            if (!path_within(before, folder) && !folder_is_shared(folder, home, workspace) &&
                count_branches(paths, index, folder) == SIBLINGS_FOR_A_FOLDER) {
                *slash = '\0';
                break;
            }
        }
    }
    drop_covered(paths);
}
