/*
 * Judges where a configuration makes git fetch and push. Git outside has the user's credentials and no walls,
 * and it runs the hooks of a remote on this machine.
 */
#pragma once

#include "lib/vet/git/config.h"
#include "lib/vet/vetters.h"

/* What a repository was at the start is kept in the compiled policy's `gates`, in its part of this section.
 */
char *git_start_section(const char *config_path);
#define START_SECTION "repositories"
#define START_TREE "tree"           /* where relative addresses begin */
#define START_REMOTE "remote"       /* each remote's name */
#define START_ADDRESS "address"     /* the identity of each address */
#define START_FETCHES_ALL "fetches" /* git fetches from remotes that nobody named */
#define START_FOLDER "folder"       /* if it is set, another git directory at that path is a new repository */

/* Tells a folder from one that is made in its place. NULL if it cannot be examined. */
char *git_folder_identity(const char *folder);

/* The NAME of a key "remote.NAME.variable", or NULL. */
char *git_remote_name(const char *key);
/* Whether it is for `vet_git_remotes` to judge. */
bool git_setting_is_about_remotes(const struct git_setting *setting);
bool git_key_holds_address(const char *key);

int vet_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                    struct error *error);

/* What makes harmless those of the new local remotes that `vet_git_remotes` would refuse as they are. */
struct remote_amendments {
    git_settings refused;
    strings addresses;     /* the value to save for each of those */
    git_settings rewrites; /* each key is where a push goes in place of its value */
};

void amend_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                       struct remote_amendments *amendments);
void remote_amendments_clear(struct remote_amendments *amendments);

/*
 * Puts the record of the start back into `gates`, which were compiled later and so hold the sandbox's work.
 * Only a repository that a grant has brought in keeps its new record.
 */
void git_keep_start(strings *gates, const strings *start, const char *workspace);
