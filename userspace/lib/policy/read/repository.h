/* Finds the git directory of a linked worktree or a submodule. */
#pragma once

#include "lib/base/base.h"

/* Real paths, or NULL. */
struct repository {
    char *git_directory;
    char *common; /* the same, for a submodule */
};

/* Where the workspace's `.git` file leads, or NULL. Nothing vouches for it. */
char *repository_pointed_to(const char *workspace);
/* The folder that holds a git directory's configuration, by its own word. */
char *repository_common(const char *git_directory);
/*
 * Follows the workspace's `.git` file only if the directory that it names points back, which git does and a
 * sandbox confined to the workspace cannot. 0 if there is no such file, -EPERM if it is not to be believed.
 */
int repository_find(const char *workspace, struct repository *repository);
void repository_clear(struct repository *repository);
