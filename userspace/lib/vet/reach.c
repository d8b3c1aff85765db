#include "lib/vet/reach.h"

#define LINKS_MAX 16

const struct file_state *reach_state(struct reach *reach, const char *path)
{
    const struct compiled_policy *compiled = reach->compiled;
    if (!reach->mounts.text)
        mounts_parse(compiled->mounts, &reach->mounts);
    return files_state(compiled->files, files_locate(compiled->files, &reach->mounts, path));
}

void reach_clear(struct reach *reach)
{
    mounts_clear(&reach->mounts);
}

static bool can_change(struct reach *reach, const char *path, int *links)
{
    AUTO_FREE char *names = copy_text(path);
    AUTO_FREE char *folder = copy_text("/");
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        AUTO_FREE char *next = path_from(folder, name);
        const struct file_state *state =
            words_have(WORDS("", ".", ".."), name) ? NULL : reach_state(reach, next);
        if (state && (state->rights | state->owned_rights) & RIGHTS_TO_MODIFY)
            return true;
        AUTO_FREE char *link = read_link(AT_FDCWD, next);
        AUTO_FREE char *target = link ? path_from(folder, link) : NULL;
        if (target && (++*links > LINKS_MAX || can_change(reach, target, links)))
            return true;
        free(TAKE(folder, realpath(next, NULL) ?: copy_text(next)));
    }
    return false;
}

bool sandbox_can_change(const struct compiled_policy *compiled, const char *path)
{
    CLEANUP(reach_clear) struct reach reach = {.compiled = compiled};
    return path[0] != '/' || can_change(&reach, path, &(int){0});
}

bool sandbox_can_use(const struct compiled_policy *compiled, const char *path)
{
    CLEANUP(reach_clear) struct reach reach = {.compiled = compiled};
    return reach_state(&reach, path)->rights != 0;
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
