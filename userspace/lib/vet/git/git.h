/* What in a repository can make git run code, and what its history already gives away. */
#pragma once

#include "lib/vet/reach.h"
#include "lib/vet/vetters.h"

/* builtin/defaults/git.yaml has these lists as variables of the same names. */
#define GIT_LFS_HOOKS WORDS("pre-push", "post-checkout", "post-commit", "post-merge")
/* As a push address, these make a push fail. The defaults see to it that they lead to no planted hooks. */
#define GIT_NO_PUSH WORDS("no_push", "no-push")
/* With .git after them, these name ordinary files. */
#define GIT_ORDINARY_NAMES WORDS("Dockerfile", "Containerfile", "Makefile", "README", "INSTALL")

/* The fewest that an object's name has. */
#define GIT_ID_DIGITS 40

/* A push that is sent here fails, whatever git appends. */
#define NO_REPOSITORY "/dev/null"

static inline bool git_matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* config_syntax.c */

struct git_setting {
    char *key;   /* as `git config --list` prints it */
    char *value; /* NULL for a key on its own */
};

typedef VECTOR(struct git_setting) git_settings;

/* Returns zero, or the number of the first line that git would not read. Settings before it are kept. */
unsigned git_config_parse(struct blob text, git_settings *settings);
void git_settings_add(git_settings *settings, const char *key, const char *value);
bool git_settings_equal(const struct git_setting *one, const struct git_setting *other);
bool git_settings_have(const git_settings *settings, const struct git_setting *wanted);
void git_settings_clear(git_settings *settings);
bool git_is_false(const struct git_setting *setting);

/* address.c */

/* Git runs a helper for "name::address" and for a scheme that it does not know. */
bool git_address_is_plain(const char *address);
/* The path within `address` if it is on this machine, or else NULL. */
const char *git_address_path(const char *address);
/* "host:port" as git would connect to it. NULL if it is a path, or if git, curl and ssh might not agree. */
char *git_address_host(const char *address);
/* The same text for each way to reach one repository, and with no password in it. */
char *git_address_identity(const char *address);

/* guarded_paths.c */

/* What follows the last name that is a repository's, which decides the rules beneath it, or NULL. */
const char *git_path_in_repository(const char *path);
/* Whether the defaults know a folder for a repository by its path alone. */
bool git_directory_is_guarded(const char *path);
/* Whether they also vet a file that takes the place of that folder. */
bool git_remote_is_guarded(const char *path);
/* Whether it is one of the few names that end in .git and that they leave to ordinary files. */
bool git_name_is_ordinary(const char *path);
/* Whether no sandbox can choose the hooks or settings of a repository that git may ever find at the address.
 */
bool git_local_stays_guarded(struct reach *reach, const char *address);
/* Such an address for the repository that is at `path` now, or NO_REPOSITORY for a bundle, or NULL. */
char *git_local_push_address(struct reach *reach, const char *path);

/* start_record.c: what each repository was at the start, in its own section of a compiled policy's `gates`.
 */

#define START_SECTION "repositories"
#define START_TREE "tree"           /* where relative addresses begin */
#define START_REMOTE "remote"       /* each remote's name */
#define START_ADDRESS "address"     /* the identity of each address */
#define START_FETCHES_ALL "fetches" /* git fetches from remotes that nobody named */
#define START_FOLDER "folder"       /* if it is set, another git directory at that path is a new repository */

char *git_start_section(const char *config_path);
/* Tells a folder from one that is made in its place. NULL if it cannot be examined. */
char *git_folder_identity(const char *folder);
/*
 * Puts the record of the start back into `gates`, which were compiled later and so hold the sandbox's work.
 * Only a repository that a grant has brought in keeps its new record.
 */
void git_keep_start(strings *gates, const strings *start, const char *workspace);

/* remotes.c */

/* The NAME of a key "remote.NAME.variable", or NULL. */
char *git_remote_name(const char *key);
bool git_key_holds_address(const char *key);
/* Whether it is for `vet_git_remotes` to judge. */
bool git_setting_is_about_remotes(const struct git_setting *setting);

/* What makes harmless those of the new local remotes that are refused as they are. */
struct remote_amendments {
    git_settings refused;
    strings addresses;     /* the value to save for each of those */
    git_settings rewrites; /* each key is where a push goes in place of its value */
};

/* `amendments` may be NULL. */
int vet_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                    struct remote_amendments *amendments, struct error *error);

/* keys.c */

/* What depends on the other settings is left to `vet_git_remotes`. */
bool git_setting_is_harmless(const struct change *change, const struct git_setting *setting);
/* Whether it is the core.worktree that git sets for a submodule. */
bool git_names_submodule_folder(const struct change *change, const struct git_setting *setting);
/* Whether the setting is known to name a command, or a file that can. For reports: it is no full list. */
bool git_setting_runs_code(const struct git_setting *setting);

/* The vetters, in config.c, pointer.c and lfs.c */

/* Only settings that are known to be harmless may be added, changed or removed. */
int vet_git_config(const struct change *change, struct error *error);
int amend_and_vet_git_config(const struct change *change, struct buffer *amended, struct error *error);
bool git_config_suits_writing(const struct change *change);
/* A `.git` file or a `commondir` may lead only to a folder whose configuration and hooks are guarded. */
int vet_git_pointer(const struct change *change, struct error *error);
/* How many hexadecimal digits the text starts with, up to GIT_ID_DIGITS. */
size_t git_id_digits(struct blob text);
/* A HEAD in a work tree may name no branch and no commit. It may also be in the place of a remote. */
int vet_git_head(const struct change *change, struct error *error);
/* A file in the place of a remote on this machine may hold anything but a pointer. */
int vet_git_remote_file(const struct change *change, struct error *error);
/* A hook may only be the one that Git LFS installs under that name. */
int vet_git_lfs_hook(const struct change *change, struct error *error);
int amend_and_vet_git_lfs_hook(const struct change *change, struct buffer *amended, struct error *error);
bool is_git_lfs_hook(const char *name, struct blob content);

/* history.c: whether the repository round `folder` holds the content of `file` as an object. It runs git. */
bool git_history_holds(int folder, const struct buffer *content);
/* As git stores a file whose lines end in CRLF. */
void git_add_with_lf(struct buffer *out, const struct buffer *content);
bool git_ignores(const char *path);

/*
 * stand_in.c. Gives the status with which git takes a tracked file for unchanged. Where it can, it also sets
 * `copy` to the path of a file in the workspace's temp folder with the index's version.
 */
bool git_find_stand_in(const struct compiled_policy *compiled, int folder, const char *name,
                       struct statx *status, char **copy);
