#include "lib/policy/trail.h"

#include "lib/policy/own_folders.h"

#define LINKS_MAX 40

struct trail trail_follow(const char *path)
{
    struct trail trail = {0};
    AUTO_FREE char *walked = copy_text("/"), *ahead = copy_text(path);
    for (char *rest = ahead, *name; (name = strsep(&rest, "/"));) {
        if (!*name || strcmp(name, ".") == 0)
            continue;
        if (strcmp(name, "..") == 0) {
            char *last = strrchr(walked, '/');
            last[last == walked] = '\0';
            continue;
        }
        char *next = path_from(walked, name);
        AUTO_FREE char *target = read_link(AT_FDCWD, next);
        if (!target) {
            free(TAKE(walked, next));
            continue;
        }
        vector_push(&trail.links, next);
        if (trail.links.count > LINKS_MAX)
            return trail;
        if (target[0] == '/')
            walked[1] = '\0';
        rest = format_text("%s/%s", target, rest ?: "");
        free(TAKE(ahead, rest));
    }
    if (access(walked, F_OK) == 0)
        trail.real = TAKE(walked, NULL);
    return trail;
}

void trail_clear(struct trail *trail)
{
    strings_clear(&trail->links);
    free(trail->real);
    *trail = (struct trail){0};
}

static bool lies_in(const char *path, const char *folder)
{
    AUTO_FREE char *real = folder && folder[0] == '/' ? realpath(folder, NULL) : NULL;
    return real && path_within(path, real);
}

/* A home that lies in a temp folder is not one that a sandbox made. */
static bool is_shared_with_sandboxes(const struct policy_request *request, const char *home, const char *path)
{
    AUTO_FREE char *caches = path_from(home, CACHES_FOLDER);
    const char *const folders[] = {caches, "/tmp", "/var/tmp", "/dev/shm",
                                   request_variable(request, "TMPDIR")};
    for (size_t at = 0; at < COUNT_OF(folders); at++)
        if (lies_in(path, folders[at]) && !(path_within(path, home) && lies_in(home, folders[at])))
            return true;
    return false;
}

/* Tools such as nvm are checkouts too, in a hidden folder of the home. Only its cache shows that one was
 * used. */
static bool may_have_been_workspace(const struct policy_request *request, const char *home,
                                    const char *folder)
{
    AUTO_FREE char *cache = own_cache_folder(home, folder), *git = path_from(folder, ".git");
    AUTO_FREE char *above = path_folder(folder);
    bool is_tool = (strcmp(above, home) == 0 && basename(folder)[0] == '.') || path_within(folder, "/etc") ||
                   path_within(folder, "/usr");
    struct stat status;
    return access(cache, F_OK) == 0 ||
           (!is_tool && lstat(git, &status) == 0 && (status.st_uid != 0 || request->uid == 0));
}

char *writable_place_of(const struct policy_request *request, const char *path)
{
    AUTO_FREE char *home = realpath(request->home, NULL) ?: copy_text(request->home);
    AUTO_FREE char *workspace = realpath(request->workspace, NULL), *folder = copy_text(path);
    for (char *last; (last = strrchr(folder, '/')) && last != folder;) {
        *last = '\0';
        if (strcmp(folder, home) == 0)
            break;
        if ((workspace && strcmp(folder, workspace) == 0) || may_have_been_workspace(request, home, folder))
            return TAKE(folder, NULL);
    }
    return is_shared_with_sandboxes(request, home, path) ? copy_text(path) : NULL;
}

const char *trail_first_planted(const struct policy_request *request, const struct trail *trail)
{
    for (size_t at = 0; at <= trail->links.count; at++) {
        const char *path = at < trail->links.count ? trail->links.items[at] : trail->real;
        AUTO_FREE char *place = path ? writable_place_of(request, path) : NULL;
        if (place)
            return path;
    }
    return NULL;
}
