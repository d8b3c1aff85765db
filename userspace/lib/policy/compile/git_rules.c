#include "lib/policy/compile/git_rules.h"

#include "lib/base/intern.h"
#include "lib/compiled_policy/gates.h"
#include "lib/policy/pattern.h"
#include "lib/policy/read/expand.h"
#include "lib/policy/read/repository.h"
#include "lib/vet/git/address.h"
#include "lib/vet/git/git.h"
#include "lib/vet/git/remotes.h"

#define CONFIG_FILES_MAX 64
#define NO_TRIAL_LINK "not even git's trial link"
#define GIT_GROUP "builtin:git"
#define BARE_GROUP "builtin:bare-repository"
#define HOOKS_GROUP "builtin:git-hooks"
#define RELATIVE_GROUP "builtin:git-relative-remote"
/* The hooks that git looks for from a work tree. For the others it is in the git directory. */
#define WORK_TREE_HOOKS                                                                                      \
    "{applypatch-msg,pre-applypatch,post-applypatch,pre-commit,pre-merge-commit,prepare-commit-msg,"         \
    "commit-msg,post-commit,pre-rebase,post-checkout,post-merge,pre-push,pre-auto-gc,post-rewrite,"          \
    "reference-transaction,post-index-change,sendemail-validate}"

struct reading {
    struct policy *policy;
    struct survey *survey;
    const char *source;    /* the file or folder that is charged for new rules */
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

static void add_rule_once(struct reading *reading, enum rule_kind kind, const char *pattern,
                          const char *detail, const char *origin)
{
    AUTO_FREE char *key = format_text("%d %s", kind, pattern);
    size_t known = reading->added.entries.count;
    if (survey_is_too_costly(reading->survey) || intern(&reading->added, key, strlen(key)) != known)
        return;
    survey_charge(reading->survey, reading->source, pattern);
    vector_push(&reading->policy->rules, (struct rule){.kind = kind,
                                                       .text = copy_text(pattern),
                                                       .detail = detail ? copy_text(detail) : NULL,
                                                       .origin = copy_text(origin)});
}

static void record(struct reading *reading, const char *section, const char *key, const char *value)
{
    if (survey_is_too_costly(reading->survey))
        return;
    strings *gates = &reading->policy->gates;
    gates_add(gates, section, key, value);
    survey_charge(reading->survey, reading->source, gates->items[gates->count - 1]);
}

/* Without "." and "..", even if the file is not there yet. */
static char *clean_pattern(const char *path)
{
    AUTO_FREE char *literal = pattern_of_path(path);
    struct buffer clean = {0};
    buffer_cut(&clean, 0);
    struct segment segment;
    for (const char *rest = literal; pattern_next(&rest, &segment);) {
        size_t dots = strspn(segment.text, ".") == segment.length ? segment.length : 0;
        if (dots == 2 && clean.length > 0)
            buffer_cut(&clean, strrchr(clean.data, '/') - clean.data);
        else if (dots != 1 && dots != 2)
            buffer_format(&clean, "/%.*s", (int)segment.length, segment.text);
    }
    return clean.data;
}

static bool is_too_wide(const struct policy *policy, const char *pattern)
{
    return (path_within(pattern, "/dev") && !path_within(pattern, "/dev/shm")) ||
           pattern_covers(pattern, policy->home) || pattern_covers(pattern, policy->workspace);
}

static void add_git_rule(struct reading *reading, enum rule_kind kind, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_FREE char *pattern = clean_pattern(path);
    if (!is_too_wide(reading->policy, pattern))
        add_rule_once(reading, kind, pattern, kind == FILES_VET ? "git-config" : NULL, GIT_GROUP);
}

/* No link may take the place of this folder, or of one above it. */
static void forbid_links(struct reading *reading, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_FREE char *pattern = clean_pattern(path);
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
static void forbid_pointers(struct reading *reading, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_FREE char *pattern = clean_pattern(path);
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
static void guard_remote_name(struct reading *reading, const char *name)
{
    forbid_links(reading, reading->policy->workspace, name);
    forbid_pointers(reading, reading->policy->workspace, name);
}

/* A rule of its own sets a repository apart, so that it cannot be moved away from the paths that it names. */
static void hold_in_place(struct reading *reading)
{
    if (reading->common)
        add_git_rule(reading, FILES_VET, reading->common, "config");
}

/* The defaults guard a git directory by its name. One with another name is frozen where it can run code. */
static void guard_unusual(struct reading *reading, const char *git_directory)
{
    static const char *const NAMES[] = {"hooks",   "config",    "config.worktree", "commondir",
                                        "modules", "worktrees", "remotes",         "branches"};
    for (size_t index = 0; index < COUNT_OF(NAMES); index++)
        add_git_rule(reading, FILES_PROTECT, git_directory, NAMES[index]);
}

/* A relative path counts from the top of each work tree, and a sandbox can make any folder one. */
static void guard_relative_hooks(struct reading *reading, const char *value)
{
    if (reading->common)
        add_git_rule(reading, FILES_PROTECT, reading->common, value);
    AUTO_FREE char *path = format_text("/%s", value);
    AUTO_FREE char *folder = clean_pattern(path);
    /* The defaults guard that folder, and a linked work tree has none. */
    if (strcmp(folder, "/.git/hooks") == 0)
        return;
    AUTO_FREE char *workspace = pattern_of_path(reading->policy->workspace);
    AUTO_FREE char *hooks = format_text("%s/**%s/" WORK_TREE_HOOKS, workspace, folder);
    add_rule_once(reading, FILES_PROTECT, hooks, NULL, HOOKS_GROUP);
    add_rule_once(reading, FILES_EXCEPT, "/**/{node_modules,site-packages}/**", NULL, HOOKS_GROUP);
}

static void note_path(struct reading *reading, const char *folder, const struct git_setting *setting)
{
    const char *key = setting->key;
    bool includes = strcmp(key, "include.path") == 0 || git_matches("includeif.*.path", key);
    bool hooks = strcmp(key, "core.hookspath") == 0;
    bool data = strcmp(key, "core.excludesfile") == 0 || strcmp(key, "core.attributesfile") == 0 ||
                strcmp(key, "commit.template") == 0;
    if (!includes && !hooks && !data)
        return;
    bool in_home = strncmp(setting->value, "~/", 2) == 0;
    AUTO_FREE char *path = in_home ? path_from(reading->policy->home, setting->value + 2)
                                   : path_from(includes ? folder : reading->tree, setting->value);
    if (!data)
        add_git_rule(reading, FILES_PROTECT, "/", path);
    if (!data && !in_home && setting->value[0] != '/')
        hold_in_place(reading);
    if (hooks && !in_home && setting->value[0] != '/')
        guard_relative_hooks(reading, setting->value);
    if (!reading->common)
        add_git_rule(reading, FILES_READ, "/", path);
    if (includes && !strings_have(&reading->files, path))
        vector_push(&reading->files, TAKE(path, NULL));
}

/* It too counts from each work tree, so its names are guarded throughout the workspace. */
static void guard_relative_remote(struct reading *reading, const char *local, const char *vetter)
{
    AUTO_FREE char *workspace = pattern_of_path(reading->policy->workspace);
    AUTO_FREE char *rooted = format_text("/%s", local);
    AUTO_FREE char *names = clean_pattern(rooted);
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
static void guard_local_remote(struct reading *reading, const char *address)
{
    const char *local = git_address_path(address);
    if (!local || !*local || git_remote_is_guarded(local))
        return;
    AUTO_FREE char *path = strncmp(local, "~/", 2) == 0 ? path_from(reading->policy->home, local + 2)
                                                        : path_from(reading->tree, local);
    AUTO_FREE char *real = resolve_path(path);
    forbid_pointers(reading, "/", path);
    if (real)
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

static void note_remote(struct reading *reading, const char *name, const char *address)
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

static void note_setting(struct reading *reading, const char *folder, const struct git_setting *setting)
{
    const char *key = setting->key;
    struct buffer *running = reading->running;
    if (running && running->length < 400 && git_setting_runs_code(setting))
        buffer_format(running, "%s%.100s", running->length ? ", " : "", key);
    if (strcmp(key, "fetch.all") == 0 && !git_is_false(setting)) {
        if (reading->common)
            record(reading, reading->section, START_FETCHES_ALL, "true");
        else
            reading->fetches_all = true;
    }
    if (!setting->value || !*setting->value)
        return;
    note_path(reading, folder, setting);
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

static void read_files(struct reading *reading)
{
    const char *source = reading->source;
    for (size_t index = 0; index < reading->files.count && index < CONFIG_FILES_MAX; index++) {
        reading->source = reading->files.items[index];
        AUTO_FREE char *folder = copy_text(reading->files.items[index]);
        AUTO_BUFFER struct buffer text = {0};
        if (read_regular_file(folder, VETTED_BYTES_MAX, &text) < 0)
            continue;
        *strrchr(folder, '/') = '\0';
        CLEANUP(git_settings_clear) git_settings settings = {0};
        git_config_parse((struct blob){text.data, text.length}, &settings);
        vector_foreach (setting, &settings)
            note_setting(reading, folder, setting);
    }
    reading->source = source;
    strings_clear(&reading->files);
}

/* The defaults let these be removed, so that a clone with the hooks of Git LFS can be. The user's own stay.
 */
static void guard_own_hooks(struct reading *reading, const char *common)
{
    static const char *const NAMES[] = {"pre-push", "post-checkout", "post-commit", "post-merge"};
    for (size_t index = 0; index < COUNT_OF(NAMES); index++) {
        AUTO_FREE char *path = format_text("%s/hooks/%s", common, NAMES[index]);
        AUTO_BUFFER struct buffer text = {0};
        struct stat status;
        if (lstat(path, &status) < 0 ||
            (S_ISREG(status.st_mode) && read_regular_file(path, VETTED_BYTES_MAX, &text) == 0 &&
             (text.length == 0 || is_git_lfs_hook(NAMES[index], (struct blob){text.data, text.length}))))
            continue;
        AUTO_FREE char *pattern = clean_pattern(path);
        add_rule_once(reading, FILES_PROTECT, pattern, NULL, HOOKS_GROUP);
    }
}

static void read_repository(struct reading *reading, const char *tree, const char *git_directory,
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
    /* Builds and tests make theirs again. The workspace's own and its submodules' are known by their paths.
     */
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
static void read_tree(struct reading *reading, const char *tree, struct interner *read)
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
        vector_push(&policy->rules, (struct rule){.kind = FILES_VET,
                                                  .text = copy_text(grant.text),
                                                  .detail = copy_text("git-remote"),
                                                  .origin = copy_text(GIT_GROUP)});
        vector_push(&policy->rules, (struct rule){.kind = FILES_PROTECT,
                                                  .text = format_text("%s/**/HEAD", grant.text),
                                                  .origin = copy_text(BARE_GROUP)});
        vector_push(&policy->rules, (struct rule){.kind = FILES_EXCEPT,
                                                  .text = format_text("%s/**/{*.git,.bare}/**", grant.text),
                                                  .origin = copy_text(BARE_GROUP)});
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
        vector_push(&policy->notices,
                    format_text("git will not work here, because the repository lies outside the workspace; "
                                "to use it, give --workspace %s",
                                above));
}

void add_git_rules(struct policy *policy, struct survey *survey)
{
    struct reading reading = {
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
        vector_push(&policy->notices,
                    format_text("this repository's git configuration already runs code: %s", running.data));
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
        AUTO_FREE char *pattern = clean_pattern(*folder);
        if (!is_too_wide(policy, pattern))
            add_rule_once(&reading, FILES_PROTECT, pattern, NULL, CLOSED_FOLDER_GROUP);
    }
    interner_clear(&reading.added);
    strings_clear(&reading.scheduled);
    free(reading.own_common);
}
