/* What in a repository can make git run code, and what its history already gives away. */
#pragma once

#include "lib/vet/git/config.h"
#include "lib/vet/vetters.h"

/* Only settings that are known to be harmless may be added, changed or removed. */
int vet_git_config(const struct change *change, struct error *error);
bool amend_git_config(const struct change *change, struct buffer *amended);
/* Whether it is the core.worktree that git sets for a submodule. */
bool git_names_submodule_folder(const struct change *change, const struct git_setting *setting);
/* A `.git` file or a `commondir` may lead only to a folder whose configuration and hooks are guarded. */
int vet_git_pointer(const struct change *change, struct error *error);
/* A file in the place of a remote on this machine may hold anything but a pointer. */
int vet_git_remote_file(const struct change *change, struct error *error);
/* A hook may only be the one that Git LFS installs under that name. */
int vet_git_lfs_hook(const struct change *change, struct error *error);
bool amend_git_lfs_hook(const struct change *change, struct buffer *amended);
bool is_git_lfs_hook(const char *name, struct blob content);

/* What follows the last name that is a repository's, which decides the rules beneath it, or NULL. */
const char *git_path_in_repository(const char *path);
/* Whether the defaults know a folder for a repository by its path alone. */
bool git_directory_is_guarded(const char *path);
/* Whether they also vet a file that takes the place of that folder. */
bool git_remote_is_guarded(const char *path);
/* Whether it is one of the few names that end in .git and that they leave to ordinary files. */
bool git_name_is_ordinary(const char *path);

/* Whether the setting is known to name a command, or a file that can. For reports: it is no full list. */
bool git_setting_runs_code(const struct git_setting *setting);

/* Whether the repository round `folder` holds the content of `file` as an object. It runs git. */
bool git_history_holds(int folder, int file);
