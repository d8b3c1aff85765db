#include "lib/policy/read/repository.h"

#define GIT_FILE_MAX (256 << 10)

/* The real path that follows `label` on a line of folder/name. A relative one starts at the folder. */
static char *read_pointer(const char *folder, const char *name, const char *label)
{
    AUTO_FREE char *file = path_from(folder, name);
    AUTO_BUFFER struct buffer content = {0};
    if (read_regular_file(file, GIT_FILE_MAX, &content) < 0)
        return NULL;
    char *value = strstr(content.data, label);
    if (!value)
        return NULL;
    value += strlen(label);
    value[strcspn(value, "\r\n")] = '\0';
    size_t length = strlen(value);
    if (length >= 2 && value[0] == '"' && value[length - 1] == '"') {
        value[length - 1] = '\0';
        value++;
    }
    AUTO_FREE char *path = path_from(folder, value);
    return realpath(path, NULL);
}

/* Anyone who can write to a folder can put a back-pointer in it, so it must also be named as git's are. */
static bool is_git_directory(const char *path)
{
    AUTO_FREE char *head = path_from(path, "HEAD");
    return (fnmatch("*.git", path, 0) == 0 || fnmatch("*/.bare", path, 0) == 0 ||
            fnmatch("*.git/modules/*", path, 0) == 0 ||
            fnmatch("*.git/worktrees/*/modules/*", path, 0) == 0) &&
           access(head, F_OK) == 0;
}

/* Taken from the layout, because the `commondir` file could name any place. */
static char *worktree_common(const char *git_directory, const char *pointer)
{
    AUTO_FREE char *back = read_pointer(git_directory, "gitdir", "");
    if (!back || strcmp(back, pointer) != 0)
        return NULL;
    AUTO_FREE char *common = copy_text(git_directory);
    *strrchr(common, '/') = '\0';
    char *last = strrchr(common, '/');
    if (!last || strcmp(last, "/worktrees") != 0)
        return NULL;
    *last = '\0';
    return TAKE(common, NULL);
}

static char *submodule_common(const char *git_directory, const char *workspace)
{
    AUTO_FREE char *back = read_pointer(git_directory, "config", "\tworktree = ");
    return back && strcmp(back, workspace) == 0 ? copy_text(git_directory) : NULL;
}

char *repository_pointed_to(const char *workspace)
{
    return read_pointer(workspace, ".git", "gitdir: ");
}

char *repository_common(const char *git_directory)
{
    return read_pointer(git_directory, "commondir", "") ?: copy_text(git_directory);
}

int repository_find(const char *workspace, struct repository *repository)
{
    *repository = (struct repository){0};
    AUTO_FREE char *pointer = path_from(workspace, ".git");
    struct stat status;
    if (lstat(pointer, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    AUTO_FREE char *git_directory = repository_pointed_to(workspace);
    if (!git_directory || path_within(git_directory, workspace))
        return 0;
    AUTO_FREE char *common =
        worktree_common(git_directory, pointer) ?: submodule_common(git_directory, workspace);
    if (!common || !is_git_directory(common))
        return -EPERM;
    *repository = (struct repository){TAKE(git_directory, NULL), TAKE(common, NULL)};
    return 0;
}

void repository_clear(struct repository *repository)
{
    free(repository->git_directory);
    free(repository->common);
    *repository = (struct repository){0};
}
