#include "lib/vet/reach.h"

#include "lib/compiled_policy/files_query.h"

#define LINKS_MAX 16

static const struct file_state *state_of(const struct compiled_policy *compiled, const struct mounts *mounts,
                                         const char *path)
{
    return files_state(compiled->files, files_locate(compiled->files, mounts, path));
}

static bool can_change(const struct compiled_policy *compiled, const struct mounts *mounts, const char *path,
                       int *links)
{
    AUTO_FREE char *names = copy_text(path);
    AUTO_FREE char *folder = copy_text("/");
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        AUTO_FREE char *next = path_from(folder, name);
        if (*name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
            const struct file_state *state = state_of(compiled, mounts, next);
            if ((state->rights | state->owned_rights) & (RIGHT_WRITE | RIGHT_CHANGE))
                return true;
        }
        char link[PATH_MAX] = {0};
        if (readlink(next, link, sizeof link - 1) > 0) {
            AUTO_FREE char *target = path_from(folder, link);
            if (++*links > LINKS_MAX || can_change(compiled, mounts, target, links))
                return true;
        }
        free(TAKE(folder, realpath(next, NULL) ?: copy_text(next)));
    }
    return false;
}

bool sandbox_can_change(const struct compiled_policy *compiled, const char *path)
{
    CLEANUP(mounts_clear) struct mounts mounts = {0};
    mounts_parse(compiled->mounts, &mounts);
    return path[0] != '/' || can_change(compiled, &mounts, path, &(int){0});
}

bool sandbox_can_use(const struct compiled_policy *compiled, const char *path)
{
    CLEANUP(mounts_clear) struct mounts mounts = {0};
    mounts_parse(compiled->mounts, &mounts);
    return state_of(compiled, &mounts, path)->rights != 0;
}

char *safe_search_path(const struct compiled_policy *compiled, const char *search_path)
{
    AUTO_FREE char *folders = copy_text(search_path ?: "");
    struct buffer safe = {0};
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        if (!sandbox_can_change(compiled, folder))
            buffer_format(&safe, "%s%s", safe.length ? ":" : "", folder);
    return safe.data ?: copy_text("/usr/bin");
}

int safe_program(const struct compiled_policy *compiled, const char *name, const char *search_path,
                 char **program, struct error *error)
{
    AUTO_FREE char *found = strchr(name, '/') ? copy_text(name) : find_program(name, search_path, "/");
    if (!found)
        return fail(error, ENOENT, "%s is in no folder of PATH that the sandbox cannot write", name);
    if (sandbox_can_change(compiled, found))
        return fail(error, EPERM, "the sandbox could have changed %s, so it is not run outside", found);
    *program = TAKE(found, NULL);
    return 0;
}

int safe_command(const struct compiled_policy *compiled, char *const words[], const char *search_path,
                 char **program, struct error *error)
{
    for (char *const *word = words + 1; *word; word++) {
        const char *equals = **word == '/' ? NULL : strchr(*word, '=');
        const char *path = equals ? equals + 1 : *word;
        if (path[0] == '/' && strcmp(path, "/dev/null") != 0 && sandbox_can_change(compiled, path))
            return fail(error, EPERM, "the sandbox could have changed %s, so it is not used outside", path);
    }
    return safe_program(compiled, words[0], search_path, program, error);
}
