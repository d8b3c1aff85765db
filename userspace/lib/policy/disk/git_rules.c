/* The rules and notices that follow from git's configuration as it is at the start. */
#include "lib/compiled_policy/gates.h"
#include "lib/policy/disk/disk.h"
#include "lib/policy/registries/registries.h"
#include "lib/vet/git/git.h"

#define CONFIG_FILES_MAX 64
#define NO_TRIAL_LINK "not even git's trial link"
#define GIT_GROUP "builtin:git"
#define BARE_GROUP "builtin:bare-repository"
#define HOOKS_GROUP "builtin:git-hooks"
#define HOOKS_FOLDER_GROUP "builtin:hooks-folder"
#define RELATIVE_GROUP "builtin:git-relative-remote"
/* The hooks that git looks for from a work tree. For the others it is in the git directory. */
#define WORK_TREE_HOOKS                                                                                      \
    "{applypatch-msg,pre-applypatch,post-applypatch,pre-commit,pre-merge-commit,prepare-commit-msg,"         \
    "commit-msg,post-commit,pre-rebase,post-checkout,post-merge,pre-push,pre-auto-gc,post-rewrite,"          \
    "reference-transaction,post-index-change,sendemail-validate}"

struct git_reading {
    struct policy *policy;
    struct survey *survey;
    const char *source;    /* the file or folder that new rules are counted against */
    struct interner added; /* the rules so far, since work trees share their configuration */
    strings scheduled;     /* the repositories that `git maintenance` fetches for */
    bool fetches_all;
    char *own_common; /* of the workspace's own repository, which is read first */

    /* The repository that is being read. With no `common`, the files are the user's own. */
    const char *tree;
    const char *common;
    const char *section;
    strings files;          /* includes are added as they are found */
    struct buffer *running; /* gets the keys that run code */
};

static void add_rule_once(struct git_reading *reading, enum rule_kind kind, const char *pattern,
                          const char *detail, const char *origin)
{
    AUTO_FREE char *key = format_text("%d %s", kind, pattern);
    size_t known = reading->added.entries.count;
    if (survey_is_too_costly(reading->survey) || intern(&reading->added, key, strlen(key)) != known)
        return;
    survey_add_cost(reading->survey, reading->source, pattern);
    policy_add_rule(reading->policy,
                    (struct rule){kind, .text = copy_text(pattern), .detail = detail, .origin = origin});
}

static void record(struct git_reading *reading, const char *section, const char *key, const char *value)
{
    if (survey_is_too_costly(reading->survey))
        return;
    strings *gates = &reading->policy->gates;
    gates_add(gates, section, key, value);
    survey_add_cost(reading->survey, reading->source, gates->items[gates->count - 1]);
}

/* Without "." and "..", even if the file is not there yet. The root is empty. */
static char *clean_pattern(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_from(folder, name);
    char *pattern = pattern_of_path(path);
    pattern_remove_dots(pattern);
    return pattern;
}

static bool is_too_wide(const struct policy *policy, const char *pattern)
{
    return is_too_wide_to_close(policy, pattern) || pattern_covers(pattern, policy->home);
}

static void add_git_rule(struct git_reading *reading, enum rule_kind kind, const char *folder,
                         const char *name)
{
    AUTO_FREE char *pattern = clean_pattern(folder, name);
    if (!is_too_wide(reading->policy, pattern))
        add_rule_once(reading, kind, pattern, kind == FILES_VET ? "git-config" : NULL, GIT_GROUP);
}

/* No link may take the place of this folder, or of one above it. */
static void forbid_links(struct git_reading *reading, const char *folder, const char *name)
{
    AUTO_FREE char *pattern = clean_pattern(folder, name);
    for (; !survey_is_too_costly(reading->survey) && !is_too_wide(reading->policy, pattern);
         *strrchr(pattern, '/') = '\0')
        add_rule_once(reading, FILES_NO_LINK, pattern, NO_TRIAL_LINK, GIT_GROUP);
}

/* Git replaces a bundle by a rename. */
static const char *vetter_of_remote(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? "git-bundle" : "git-remote";
}

/* Git follows a file that holds "gitdir: PATH" at a remote's path, or at that path with .git added. */
static void forbid_pointers(struct git_reading *reading, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_FREE char *pattern = clean_pattern("/", path);
    if (is_too_wide(reading->policy, pattern))
        return;
    AUTO_FREE char *suffixed = format_text("%s.git", pattern);
    /* The exception that the defaults make for these names would lift a vetter. */
    if (git_name_is_ordinary(pattern) || git_name_is_ordinary(suffixed))
        add_rule_once(reading, FILES_PROTECT, git_name_is_ordinary(pattern) ? pattern : suffixed, NULL,
                      GIT_GROUP);
    add_rule_once(reading, FILES_VET, pattern, vetter_of_remote(path), GIT_GROUP);
}

/* Once a remote is removed, git takes its name for a path. */
static void guard_remote_name(struct git_reading *reading, const char *name)
{
    forbid_links(reading, reading->policy->workspace, name);
    forbid_pointers(reading, reading->policy->workspace, name);
}

/* A rule of its own sets a repository apart, so that it cannot be moved away from the paths that it names. */
static void hold_in_place(struct git_reading *reading)
{
    if (reading->common)
        add_git_rule(reading, FILES_VET, reading->common, "config");
}

/* The defaults guard a git directory by its name. One with another name is frozen where it can run code. */
static void guard_unusual(struct git_reading *reading, const char *git_directory)
{
    const char *const *name = WORDS("hooks", "config", "config.worktree", "commondir", "modules", "worktrees",
                                    "remotes", "branches");
    for (; *name; name++)
        add_git_rule(reading, FILES_PROTECT, git_directory, *name);
}

/* A relative path counts from the top of each work tree, and a sandbox can make any folder one. */
static void guard_relative_hooks(struct git_reading *reading, const char *value)
{
    if (reading->common)
        add_git_rule(reading, FILES_PROTECT, reading->common, value);
    AUTO_FREE char *folder = clean_pattern("/", value);
    /* The defaults guard that folder, and a linked work tree has none. */
    if (strcmp(folder, "/.git/hooks") == 0)
        return;
    AUTO_FREE char *workspace = pattern_of_path(reading->policy->workspace);
    AUTO_FREE char *hooks = format_text("%s/**%s/" WORK_TREE_HOOKS, workspace, folder);
    add_rule_once(reading, FILES_REVIEW, hooks, NULL, HOOKS_FOLDER_GROUP);
    add_rule_once(reading, FILES_EXCEPT, "/**/{node_modules,site-packages}/**", NULL, HOOKS_FOLDER_GROUP);
}

/* One in a work tree is part of the project, which git must be able to check out. */
static void guard_hooks_folder(struct git_reading *reading, const char *path)
{
    AUTO_FREE char *pattern = clean_pattern("/", path);
    if (!path_within(path, reading->policy->workspace) || git_path_in_repository(pattern))
        add_git_rule(reading, FILES_PROTECT, "/", path);
    else if (!is_too_wide(reading->policy, pattern))
        add_rule_once(reading, FILES_REVIEW, pattern, NULL, HOOKS_FOLDER_GROUP);
}

static char *path_in_config(const struct git_reading *reading, const char *folder, const char *value)
{
    const char *in_home = text_after(value, "~/");
    return in_home ? path_from(reading->policy->home, in_home) : path_from(folder, value);
}

static void note_path(struct git_reading *reading, const char *folder, const char *key, const char *value)
{
    bool includes = strcmp(key, "include.path") == 0 || git_matches("includeif.*.path", key);
    bool hooks = strcmp(key, "core.hookspath") == 0;
    if (!reading->common && (git_matches("http.*sslcainfo", key) || git_matches("http.*sslcapath", key)) &&
        (value[0] == '/' || text_after(value, "~/"))) {
        AUTO_FREE char *certificates = path_in_config(reading, "/", value);
        free(open_certificates(reading->policy, certificates, REGISTRIES_GROUP));
    }
    if (!includes && !hooks &&
        !words_have(WORDS("core.excludesfile", "core.attributesfile", "commit.template"), key))
        return;
    AUTO_FREE char *path = path_in_config(reading, includes ? folder : reading->tree, value);
    bool is_relative = value[0] != '/' && !text_after(value, "~/");
    if (includes)
        add_git_rule(reading, FILES_PROTECT, "/", path);
    if (hooks)
        guard_hooks_folder(reading, path);
    if ((includes || hooks) && is_relative)
        hold_in_place(reading);
    if (hooks && is_relative)
        guard_relative_hooks(reading, value);
    if (!reading->common)
        add_git_rule(reading, FILES_READ, "/", path);
    if (includes && !strings_have(&reading->files, path))
        vector_push(&reading->files, TAKE(path, NULL));
}

/* It too counts from each work tree, so its names are guarded throughout the workspace. */
static void guard_relative_remote(struct git_reading *reading, const char *local, const char *vetter)
{
    AUTO_FREE char *workspace = pattern_of_path(reading->policy->workspace);
    AUTO_FREE char *names = clean_pattern("/", local);
    AUTO_FREE char *anywhere = format_text("%s/**%s", workspace, names);
    if (!*names)
        return;
    add_rule_once(reading, FILES_VET, anywhere, vetter, RELATIVE_GROUP);
    for (; strlen(anywhere) > strlen(workspace) + strlen("/**"); *strrchr(anywhere, '/') = '\0')
        add_rule_once(reading, FILES_NO_LINK, anywhere, NO_TRIAL_LINK, RELATIVE_GROUP);
    add_rule_once(reading, FILES_EXCEPT, "/**/{*.git,.bare,node_modules,site-packages}/**", NULL,
                  RELATIVE_GROUP);
}

/* A push runs the hooks of a remote on this machine, so a sandbox must not put one of its own there. */
static void guard_local_remote(struct git_reading *reading, const char *address)
{
    const char *local = git_address_path(address);
    if (!local || !*local || git_remote_is_guarded(local))
        return;
    AUTO_FREE char *path = path_in_config(reading, reading->tree, local);
    AUTO_FREE char *real = resolve_path(path);
    forbid_pointers(reading, "/", path);
    forbid_pointers(reading, "/", real);
    if (git_directory_is_guarded(local))
        return;
    if (!strchr("/~", local[0]))
        guard_relative_remote(reading, local, vetter_of_remote(path));
    AUTO_FREE char *head = path_from(path, "HEAD");
    forbid_links(reading, "/", path);
    if (access(head, F_OK) == 0)
        guard_unusual(reading, path);
    else if (!path_within(path, reading->policy->workspace))
        add_git_rule(reading, FILES_PROTECT, "/", head);
}

static void note_remote(struct git_reading *reading, const char *name, const char *address)
{
    AUTO_FREE char *identity = git_address_identity(address);
    record(reading, reading->section, START_REMOTE, name);
    record(reading, reading->section, START_ADDRESS, identity);
    guard_local_remote(reading, address);
    if (strcmp(reading->tree, reading->policy->workspace) != 0)
        return;
    AUTO_FREE char *pointer = path_from(reading->tree, ".git");
    AUTO_FREE char *section = git_start_section(pointer);
    record(reading, section, START_REMOTE, name);
    guard_remote_name(reading, name);
}

static void note_setting(struct git_reading *reading, const char *folder, const struct git_setting *setting)
{
    const char *key = setting->key;
    struct buffer *running = reading->running;
    /* A hooks folder is guarded wherever it lies, so it needs no warning. */
    if (running && running->length < 400 && git_setting_runs_code(setting) &&
        strcmp(key, "core.hookspath") != 0)
        buffer_format(running, "%s%.100s", running->length ? ", " : "", key);
    if (strcmp(key, "fetch.all") == 0 && !git_is_false(setting)) {
        if (reading->common)
            record(reading, reading->section, START_FETCHES_ALL, "true");
        else
            reading->fetches_all = true;
    }
    if (!setting->value || !*setting->value)
        return;
    note_path(reading, folder, key, setting->value);
    AUTO_FREE char *remote = git_remote_name(key);
    if (!reading->common) {
        if (strcmp(key, "maintenance.repo") == 0)
            vector_push(&reading->scheduled, copy_text(setting->value));
    } else if (remote && git_key_holds_address(key)) {
        note_remote(reading, remote, setting->value);
    } else if (git_matches("branch.*.@(remote|pushremote)", key) && strchr(setting->value, '/')) {
        guard_local_remote(reading, setting->value);
    } else if (strcmp(key, "core.worktree") == 0) {
        /* A checkout writes wherever this leads. */
        forbid_links(reading, folder, setting->value);
        hold_in_place(reading);
    }
}

static void read_files(struct git_reading *reading)
{
    const char *source = reading->source;
    for (size_t index = 0; index < reading->files.count && index < CONFIG_FILES_MAX; index++) {
        reading->source = reading->files.items[index];
        AUTO_FREE char *folder = path_folder(reading->source);
        AUTO_BUFFER struct buffer text = {0};
        if (read_regular_file(reading->source, VETTED_BYTES_MAX, &text) < 0)
            continue;
        CLEANUP(git_settings_clear) git_settings settings = {0};
        git_config_parse((struct blob){text.data, text.length}, &settings);
        vector_foreach (setting, &settings)
            note_setting(reading, folder, setting);
    }
    reading->source = source;
    strings_clear(&reading->files);
}

/* The defaults let these be removed, so that a clone with Git LFS's hooks can be. The user's own stay. */
static void guard_own_hooks(struct git_reading *reading, const char *common)
{
    for (const char *const *name = GIT_LFS_HOOKS; *name; name++) {
        AUTO_FREE char *path = format_text("%s/hooks/%s", common, *name);
        AUTO_BUFFER struct buffer text = {0};
        struct stat status;
        if (lstat(path, &status) < 0 ||
            (S_ISREG(status.st_mode) && read_regular_file(path, VETTED_BYTES_MAX, &text) == 0 &&
             (text.length == 0 || is_git_lfs_hook(*name, (struct blob){text.data, text.length}))))
            continue;
        AUTO_FREE char *pattern = clean_pattern("/", path);
        add_rule_once(reading, FILES_PROTECT, pattern, NULL, HOOKS_GROUP);
    }
}

static void read_repository(struct git_reading *reading, const char *tree, const char *git_directory,
                            const char *common)
{
    if (survey_is_too_costly(reading->survey))
        return;
    reading->source = tree;
    char *config = path_from(common, "config");
    AUTO_FREE char *section = git_start_section(config);
    record(reading, section, START_TREE, tree);
    if (!reading->own_common)
        reading->own_common = copy_text(common);
    /* Builds and tests make theirs again. The workspace's own and its submodules' go by their paths. */
    bool is_nested =
        path_within(common, reading->policy->workspace) && !path_within(common, reading->own_common);
    AUTO_FREE char *identity = is_nested ? git_folder_identity(common) : NULL;
    if (identity)
        record(reading, section, START_FOLDER, identity);
    if (reading->fetches_all || strings_have(&reading->scheduled, tree))
        record(reading, section, START_FETCHES_ALL, "true");
    reading->tree = tree;
    reading->common = common;
    reading->section = section;
    vector_push(&reading->files, config);
    vector_push(&reading->files, path_from(git_directory, "config.worktree"));
    read_files(reading);
    guard_own_hooks(reading, common);
    reading->section = NULL;
}

/* Adds the folder of its configuration to `read`. The workspace counts even while it has no repository. */
static void read_tree(struct git_reading *reading, const char *tree, struct interner *read)
{
    AUTO_FREE char *pointer = path_from(tree, ".git");
    AUTO_FREE char *git_directory = repository_pointed_to(tree) ?: realpath(pointer, NULL) ?: copy_text(pointer);
    AUTO_FREE char *common = repository_common(git_directory);
    reading->source = tree;
    if (!git_directory_is_guarded(common))
        guard_unusual(reading, common);
    intern(read, common, strlen(common));
    read_repository(reading, tree, git_directory, common);
}

/* As the defaults do for the workspace: with a HEAD, a work tree could be made a repository itself. */
static void guard_other_trees(struct policy *policy)
{
    for (size_t index = 0, count = policy->rules.count; index < count; index++) {
        struct rule grant = policy->rules.items[index];
        AUTO_FREE char *tree =
            grant.kind == FILES_WRITE && grant.layer != LAYER_BUILTIN ? path_of_pattern(grant.text) : NULL;
        if (!tree || !has_git(tree))
            continue;
        char *heads = format_text("%s/**/HEAD", grant.text),
             *own = format_text("%s/**/{*.git,.bare}/**", grant.text);
        policy_add_rule(policy, (struct rule){FILES_VET, .text = copy_text(grant.text),
                                              .detail = "git-remote", .origin = GIT_GROUP});
        policy_add_rule(policy,
                        (struct rule){FILES_VET, .text = heads, .detail = "git-head", .origin = BARE_GROUP});
        policy_add_rule(policy, (struct rule){FILES_EXCEPT, .text = own, .origin = BARE_GROUP});
    }
}

static void note_repository_above(struct policy *policy)
{
    AUTO_FREE char *above = copy_text(policy->workspace);
    for (char *last; !has_git(above); *last = '\0') {
        last = strrchr(above, '/');
        if (!last || last == above || strcmp(above, policy->home) == 0)
            return;
    }
    if (strcmp(above, policy->workspace) != 0 && strcmp(above, policy->home) != 0)
        policy_add_notice(policy,
                          "git will not work here, because the repository lies outside the workspace; "
                          "to use it, give --workspace %s",
                          above);
}

void add_git_rules(struct policy *policy, struct survey *survey)
{
    struct git_reading reading = {
        .policy = policy, .survey = survey, .tree = policy->workspace, .source = policy->home};
    vector_push(&reading.files, path_from(policy->home, ".gitconfig"));
    vector_push(&reading.files, path_from(policy->home, ".config/git/config"));
    read_files(&reading);
    guard_other_trees(policy);
    note_repository_above(policy);

    CLEANUP(interner_clear) struct interner read = {0};
    AUTO_BUFFER struct buffer running = {0};
    reading.running = &running;
    read_tree(&reading, policy->workspace, &read);
    reading.running = NULL;
    if (running.length > 0)
        policy_add_notice(policy, "this repository's git configuration already runs code: %s", running.data);
    guard_remote_name(&reading, "origin");

    vector_foreach (tree, &survey->trees)
        if (strcmp(*tree, policy->workspace) != 0)
            read_tree(&reading, *tree, &read);
    vector_foreach (folder, &survey->git_directories)
        if (intern_find(&read, *folder, strlen(*folder)) == NOT_INTERNED)
            read_repository(&reading, *folder, *folder, *folder);
    /* An earlier run may have closed it to hide a repository from this one. */
    vector_foreach (folder, &survey->unreadable) {
        reading.source = *folder;
        AUTO_FREE char *pattern = clean_pattern("/", *folder);
        if (!is_too_wide(policy, pattern))
            add_rule_once(&reading, FILES_PROTECT, pattern, NULL, CLOSED_FOLDER_GROUP);
    }
    interner_clear(&reading.added);
    strings_clear(&reading.scheduled);
    free(reading.own_common);
}
