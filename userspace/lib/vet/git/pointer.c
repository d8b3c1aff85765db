/*
 * The folder that holds a pointer can be moved afterwards, so a pointer is judged by its own text: it must
 * be harmless wherever it lies.
 */

#include "lib/compiled_policy/compiled_policy.h"
#include "lib/compiled_policy/gates.h"
#include "lib/vet/git/git.h"
#include "lib/vet/git/remotes.h"

static const char LABEL[] = "gitdir: ";

const char *git_path_in_repository(const char *path)
{
    const char *rest = NULL;
    for (const char *at = path; *at; at++) {
        size_t length = strncmp(at, ".git", 4) == 0                                     ? 4
                        : strncmp(at, ".bare", 5) == 0 && (at == path || at[-1] == '/') ? 5
                                                                                        : 0;
        if (length > 0 && (at[length] == '/' || !at[length]))
            rest = at + length;
    }
    return rest;
}

bool git_directory_is_guarded(const char *path)
{
    while (strncmp(path, "../", 3) == 0 || strncmp(path, "./", 2) == 0)
        path = strchr(path, '/') + 1;
    AUTO_FREE char *enclosed = format_text("/%s/", path + (path[0] == '/'));
    const char *rest = git_path_in_repository(path);
    return rest && !strstr(enclosed, "/../") && !strstr(enclosed, "/./") && !strstr(enclosed, "//") &&
           fnmatch("?(/@(modules|worktrees)/?*)", rest, FNM_EXTMATCH) == 0;
}

bool git_name_is_ordinary(const char *path)
{
    return fnmatch("?(*/)@(Dockerfile|Containerfile|Makefile|README|INSTALL).git", path, FNM_EXTMATCH) == 0;
}

bool git_remote_is_guarded(const char *path)
{
    return git_directory_is_guarded(path) && !*git_path_in_repository(path) && !git_name_is_ordinary(path);
}

int vet_git_remote_file(const struct change *change, struct error *error)
{
    return change->after.size >= strlen(LABEL) && memcmp(change->after.data, LABEL, strlen(LABEL)) == 0
               ? fail(error, EACCES, "gitdir would lead a push to another repository and its hooks")
               : 0;
}

int vet_git_pointer(const struct change *change, struct error *error)
{
    size_t size = change->after.size;
    if (size == 0)
        return 0;
    const char *bytes = change->after.data;
    AUTO_FREE char *line = format_text("%.*s", (int)(size < PATH_MAX ? size - 1 : 0), bytes);
    bool one_line = strlen(line) == size - 1 && bytes[size - 1] == '\n' && !strpbrk(line, "\r\n");

    if (fnmatch("*/commondir", change->path, 0) == 0)
        return one_line && strcmp(line, "../..") == 0
                   ? 0
                   : fail(error, EACCES, "commondir leads out of its own repository");
    if (!one_line || strncmp(line, LABEL, strlen(LABEL)) != 0 ||
        !git_directory_is_guarded(line + strlen(LABEL)))
        return fail(error, EACCES, "gitdir leads to a folder whose configuration and hooks are not guarded");
    /* A submodule's configuration names its work tree, where a link could lead the user's next checkout. */
    AUTO_FREE char *own = format_text("%s/.git", change->workspace);
    if (strcmp(change->path, own) == 0 && *git_path_in_repository(line + strlen(LABEL)))
        return fail(error, EACCES, "gitdir would make the workspace a part of another repository");
    AUTO_FREE char *section = git_start_section(own);
    if (strcmp(change->path, own) == 0 && change->compiled &&
        gates_value(&change->compiled->gates, section, START_REMOTE))
        return fail(error, EACCES, "gitdir would give the workspace a repository with other remotes");
    return 0;
}
