/* Shows and frees the space that workspaces' cache and temp folders take. */
#include "client/commands.h"
#include "lib/base/intern.h"
#include "lib/base/quantity.h"
#include "lib/policy/agent_programs.h"
#include "lib/policy/own_folders.h"
#include "lib/undo/files.h"

#define BLOCK_BYTES 512
#define SIZE_COLUMN 11

struct space {
    char *cache;
    char *workspace; /* NULL if no run has noted it */
    char *temp;      /* likewise */
    uint64_t cache_bytes, temp_bytes;
    bool in_use;
};

struct sweep {
    bool removes;
    uint64_t bytes;
    struct interner linked; /* the inodes with several names that are counted */
    strings folders;
};

static int remove_name(const char *path, int flags)
{
    AUTO_LOCATION struct location file = NO_LOCATION;
    TRY(location_open(&file, path, S_IWUSR));
    return unlinkat(file.folder, file.name, flags) < 0 && errno != ENOENT ? -errno : 0;
}

static int sweep_entry(void *context, const char *path, const struct dirent *entry)
{
    struct sweep *sweep = context;
    AUTO_LOCATION struct location file = NO_LOCATION;
    struct stat status;
    if (location_open(&file, path, 0) < 0 ||
        fstatat(file.folder, file.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (intern_find(&sweep->linked, &status.st_ino, sizeof status.st_ino) == NOT_INTERNED)
        sweep->bytes += (uint64_t)status.st_blocks * BLOCK_BYTES;
    if (entry->d_type != DT_DIR && status.st_nlink > 1)
        intern(&sweep->linked, &status.st_ino, sizeof status.st_ino);
    if (sweep->removes && entry->d_type == DT_DIR)
        vector_push(&sweep->folders, copy_text(path));
    return sweep->removes && entry->d_type != DT_DIR ? remove_name(path, 0) : 0;
}

/* A sandbox has had its way there, so no link is followed, and a folder may have any mode. */
static int sweep_folder(const char *path, bool removes, uint64_t *bytes, struct error *error)
{
    AUTO_FREE char *above = path ? path_folder(path) : NULL, *real = above ? realpath(above, NULL) : NULL;
    AUTO_FREE char *top = real ? path_from(real, basename(path)) : NULL;
    struct stat status;
    if (!top || lstat(top, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return 0;
    struct sweep sweep = {.removes = removes};
    vector_push(&sweep.folders, copy_text(top));
    int result = walk_tree(top, sweep_entry, &sweep);
    for (size_t at = sweep.folders.count; removes && result == 0 && at-- > 0;)
        result = remove_name(sweep.folders.items[at], AT_REMOVEDIR);
    *bytes += sweep.bytes;
    interner_clear(&sweep.linked);
    strings_clear(&sweep.folders);
    return result < 0 ? fail_system(error, result, "cannot %s %s", removes ? "remove all of" : "read", path)
                      : 0;
}

static char *link_beside(const char *cache, const char *suffix, bool removes)
{
    AUTO_FREE char *link = format_text("%s%s", cache, suffix);
    return removes && unlink(link) == 0 ? NULL : read_link(AT_FDCWD, link);
}

static bool is_running_in(const json_t *sandboxes, const char *home, const char *cache)
{
    for (size_t at = 0; at < json_array_size(sandboxes); at++) {
        const json_t *sandbox = json_array_get(sandboxes, at);
        AUTO_FREE char *workspace = json_to_bytes(json_object_get(sandbox, "workspace"));
        AUTO_FREE char *own = own_cache_folder(home, workspace ?: "");
        if (json_get_number(sandbox, "uid") == geteuid() && strcmp(own, cache) == 0)
            return true;
    }
    return false;
}

static int take_space(struct space *space, bool clears, struct error *error)
{
    AUTO_FREE char *name = own_temp_name(space->cache), *temp = link_beside(space->cache, TEMP_LINK, false);
    /* A policy may have let a sandbox write the link. */
    space->temp = temp && *temp == '/' && strcmp(basename(temp), name) == 0 ? TAKE(temp, NULL) : NULL;
    space->workspace = link_beside(space->cache, WORKSPACE_LINK, false);
    bool removes = clears && !space->in_use;
    TRY(sweep_folder(space->temp, removes, &space->temp_bytes, error));
    TRY(sweep_folder(space->cache, removes, &space->cache_bytes, error));
    AUTO_FREE char *agents = format_text("%s" AGENTS_SUFFIX, space->cache);
    TRY(sweep_folder(agents, removes, &space->cache_bytes, error));
    for (const char *const *suffix = WORDS(TEMP_LINK, WORKSPACE_LINK); removes && *suffix; suffix++)
        free(link_beside(space->cache, *suffix, true));
    return 0;
}

static void add_size_cell(struct buffer *out, uint64_t bytes)
{
    AUTO_BUFFER struct buffer size = {0};
    buffer_add_size(&size, bytes);
    display_cell(out, NULL, size.data, SIZE_COLUMN);
}

static void print_space(const struct space *space, const struct options *options)
{
    if (options->json) {
        json_auto_t *row =
            json_pack("{so so so sI sI sb sb}", "workspace", json_for_people(space->workspace), "cache",
                      json_for_people(space->cache), "temp", json_for_people(space->temp), "cache_bytes",
                      (json_int_t)space->cache_bytes, "temp_bytes", (json_int_t)space->temp_bytes, "in_use",
                      space->in_use, "cleared", options->clear && !space->in_use);
        return print_json(row);
    }
    AUTO_BUFFER struct buffer row = {0};
    add_size_cell(&row, space->cache_bytes);
    add_size_cell(&row, space->temp_bytes);
    buffer_add_escaped(&row, space->workspace ?: space->cache);
    printf("%s%s\n", row.data,
           space->in_use                                            ? " (in use)"
           : space->workspace && access(space->workspace, F_OK) < 0 ? " (gone)"
                                                                    : "");
}

static strings find_caches(const struct options *options, const char *home)
{
    AUTO_FREE char *workspace = resolve_path(options->request.workspace),
                   *all = path_from(home, CACHES_FOLDER);
    AUTO_FREE char *own = own_cache_folder(home, workspace ?: options->request.workspace);
    AUTO_STRINGS strings names = folder_names(AT_FDCWD, all);
    strings caches = {0};
    /* A cache folder may have been deleted by hand, and its temp folder be left. */
    vector_foreach (name, &names) {
        AUTO_FREE char *cache = format_text("%s/%.*s", all, (int)strcspn(*name, "."), *name);
        if (strlen(cache) == strlen(own) && (options->all || strcmp(cache, own) == 0) &&
            !strings_have(&caches, cache))
            vector_push(&caches, TAKE(cache, NULL));
    }
    return caches;
}

int command_cache(struct options *options, struct error *error)
{
    if (getenv(SANDBOX_VARIABLE))
        return fail(error, EPERM, "cache works only from outside a sandbox");
    json_auto_t *sandboxes = json_array();
    int listed = client_gather(client_request("list", NULL), "sandboxes", sandboxes, error);
    TRY(listed == -ECONNREFUSED || !options->clear ? 0 : listed);
    CLEANUP(user_clear) struct user user = {0};
    if (options->request.uid != getuid())
        TRY(options_take_user(options, &user, error) ?: user_become(&user, error));
    AUTO_FREE char *home = realpath(options->request.home, NULL) ?: copy_text(options->request.home);
    AUTO_STRINGS strings caches = find_caches(options, home);
    if (!options->json)
        printf("%-*s%-*sWORKSPACE\n", SIZE_COLUMN, "CACHE", SIZE_COLUMN, "TEMP");
    uint64_t total = 0;
    int status = EXIT_SUCCESS;
    vector_foreach (cache, &caches) {
        struct space space = {*cache, .in_use = is_running_in(sandboxes, home, *cache)};
        if (take_space(&space, options->clear, error) < 0) {
            status = complain_of(error, EXIT_FAILURE);
        } else {
            print_space(&space, options);
            total += options->clear && space.in_use ? 0 : space.cache_bytes + space.temp_bytes;
        }
        if (options->clear && space.in_use) {
            fail(error, EBUSY, "a sandbox is running in %s, so its files are left",
                 space.workspace ?: *cache);
            status = complain_of(error, EXIT_FAILURE);
        }
        free(space.workspace);
        free(space.temp);
    }
    AUTO_BUFFER struct buffer size = {0};
    buffer_add_size(&size, total);
    if (!options->json)
        printf("%s %s\n", size.data,
               options->clear ? "freed"
               : options->all ? "in all (--clear frees it)"
                              : "in all (--clear frees it, and --all lists every workspace)");
    return status;
}
