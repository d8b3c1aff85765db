#include "lib/base/sha256.h"
#include "lib/compiled_policy/gates.h"
#include "lib/policy/disk/disk.h"
#include "lib/policy/own_folders.h"
#include "lib/policy/read/loader.h"

/* Half of a SHA-256, in hex. */
#define SHORT_DIGEST "%.32s"
#define APPROVALS_MAX 4096
#define NAME_SHOWN 40

static int load_defaults(struct loader *loader)
{
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++)
        if (builtin->class == BUILTIN_DEFAULTS)
            TRY(load_builtin(loader, builtin));
    const struct builtin *agent = agent_of_command(loader);
    return agent ? load_builtin(loader, agent) : 0;
}

static int load_flags(struct loader *loader)
{
    const struct policy_request *request = loader->request;
    loader->source = (struct rule_source){.layer = LAYER_FLAG, .asked_in = LAYER_FLAG};
    vector_foreach (name, &request->profiles) {
        const struct builtin *profile;
        TRY(find_profile(*name, &profile, loader->error));
        TRY(load_builtin(loader, profile));
    }
    loader->places.base = loader->start;
    vector_foreach (rule, &request->rules) {
        AUTO_FREE char *flag = format_text("--%s", flag_name(rule->kind));
        if (add_rule(loader, rule->kind, rule->text, NULL, flag) < 0) {
            AUTO_FREE char *reason = copy_text(loader->error->text);
            return fail(loader->error, EINVAL, "%s %.200s: %s", flag, rule->text, reason);
        }
    }
    if (request->seconds)
        set_limit(loader, offsetof(struct limits, seconds), request->seconds, "--timeout");
    loader->policy->audit |= request->audit;
    loader->source = (struct rule_source){0};
    loader->places.base = loader->places.workspace;
    return 0;
}

char *saved_policy_path(const char *home, const char *workspace)
{
    /* The name is only for whoever looks in the folder. */
    const char *name = basename(workspace) + strspn(basename(workspace), ".");
    int length = (int)strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return format_text("%s/" CONFIG_FOLDER "/workspaces/%.*s_" SHORT_DIGEST ".yaml", home,
                       MIN(length, NAME_SHOWN), name, SHA256_HEX(workspace, strlen(workspace)));
}

static int load_saved(struct loader *loader, const char *workspace)
{
    AUTO_FREE char *path = saved_policy_path(loader->policy->home, workspace);
    return load_file(loader, LAYER_USER, loader->start, path);
}

static int load_layers(struct loader *loader, const char *system_policy)
{
    struct policy *policy = loader->policy;
    TRY(load_defaults(loader));
    TRY(load_file(loader, LAYER_SYSTEM, loader->start, system_policy));
    loader->ceiling = policy->limits;
    loader->unexpected_floor = policy->unexpected;
    policy->unexpected_firm = policy->unexpected == UNEXPECTED_DENY;

    AUTO_FREE char *user_file = path_from(policy->home, USER_POLICY);
    TRY(load_file(loader, LAYER_USER, loader->start, user_file));
    TRY(load_saved(loader, policy->workspace));
    /* It may have been the workspace of an earlier run. */
    if (strcmp(loader->start, policy->workspace) != 0)
        TRY(load_saved(loader, loader->start));
    TRY(load_folders(loader));
    vector_foreach (file, &loader->request->files)
        TRY(load_file(loader, LAYER_FILE, loader->start, *file));
    return load_flags(loader);
}

static int check_not_home(const char *workspace, const char *home, struct error *error)
{
    AUTO_FREE char *real = home ? realpath(home, NULL) : NULL;
    if (!real || !path_within(real, workspace))
        return 0;
    return fail(error, EINVAL,
                "the workspace %s %s your whole home directory, so the command could read your documents and "
                "change your shell's start-up files; run from a project's folder, or give --workspace",
                workspace, strcmp(real, workspace) == 0 ? "is" : "holds");
}

static int find_workspace(struct loader *loader)
{
    const char *given = loader->request->workspace;
    char *workspace = loader->policy->workspace = realpath(given, NULL);
    struct stat status;
    if (!workspace || stat(workspace, &status) < 0)
        return fail_system(loader->error, errno, "cannot use the workspace %s", given);
    if (!S_ISDIR(status.st_mode))
        return fail(loader->error, ENOTDIR, "the workspace %s is not a folder", given);
    if (strcmp(workspace, "/") == 0)
        return fail(loader->error, EINVAL,
                    "the workspace is /, so the command could change every file that you can; run from a "
                    "project's folder, or give --workspace");
    loader->start = loader->request->start ?: workspace;
    if (!path_within(loader->start, workspace))
        return fail(loader->error, ESTALE, "the workspace %s has been replaced by a link", given);
    TRY(check_not_home(workspace, loader->policy->home, loader->error));
    return check_not_home(workspace, loader->account_home, loader->error);
}

/* Release 0.1.0 stored each answer of "always" as a file that is named by the call's key. */
static void add_approvals(struct policy *policy, const char *workspace)
{
    AUTO_FREE char *folder = format_text("%s/" OWN_STATE_FOLDER "/approved/" SHORT_DIGEST, policy->home,
                                         SHA256_HEX(workspace, strlen(workspace)));
    AUTO_CLOSEDIR DIR *listing = opendir(folder);
    const struct dirent *entry;
    for (int count = 0; listing && count < APPROVALS_MAX && (entry = readdir(listing)); count++)
        if (entry->d_name[0] != '.')
            gates_add(&policy->gates, ASKS_SECTION, "approved", entry->d_name);
}

static int load_in_workspace(struct loader *loader, const char *system_policy)
{
    struct policy *policy = loader->policy;
    SHA256Data((const uint8_t *)policy->workspace, strlen(policy->workspace), policy->workspace_digest);
    own_folders_choose(policy, request_variable(loader->request, "TMPDIR"));
    add_approvals(policy, policy->workspace);
    AUTO_FREE char *saved_file = saved_policy_path(policy->home, policy->workspace);
    gates_add(&policy->gates, ASKS_SECTION, "file", saved_file);
    const char *start = loader->request->start;
    if (start) {
        add_approvals(policy, start);
        gates_add(&policy->gates, WORKSPACE_SECTION, "start", start);
    }
    if (loader->request->notice)
        policy_add_notice(policy, "%s", loader->request->notice);
    if (loader->request->redacted)
        gates_add(&policy->gates, REDACT_SECTION, "concealed", loader->request->redacted);

    AUTO_FREE char *git_common = NULL;
    if (repository_find_outside(policy->workspace, &git_common) < 0)
        policy_add_notice(policy,
                          "%s/.git names a git directory that does not point back at it, so that one stays "
                          "closed; if it is yours, run `git worktree repair`, or grant it with --write",
                          policy->workspace);
    loader->places.workspace = loader->places.base = policy->workspace;
    loader->places.cache = policy->cache;
    loader->places.temp = policy->temp;
    loader->places.git_common = git_common;

    TRY(load_layers(loader, system_policy));
    if (!loader->replaying)
        TRY(check_misplaced_files(loader, system_policy));
    imply_final_rules(loader);
    return 0;
}

int policy_load_with(const struct policy_request *request, const struct load_spec *spec,
                     struct policy *policy, struct error *error)
{
    if (request->home[0] != '/')
        return fail(error, EINVAL, "the home directory is not an absolute path");
    CLEANUP(policy_clear)
    struct policy loaded = {
        .home = realpath(request->home, NULL) ?: copy_text(request->home),
        .search_path = copy_text(request_variable(request, "PATH") ?: DEFAULT_PATH),
        .uid = request->uid,
    };
    const struct passwd *account = getpwuid(request->uid);
    AUTO_FREE char *uid = format_text("%u", request->uid);
    AUTO_FREE char *user = copy_text(account ? account->pw_name : uid);
    AUTO_FREE char *account_home = account ? realpath(account->pw_dir, NULL) : NULL;
    bool other_home =
        account_home && strcmp(account_home, loaded.home) != 0 && strcmp(account_home, "/") != 0;

    AUTO_BUFFER struct buffer own_snapshot = {0};
    struct loader loader = {
        .request = request,
        .policy = &loaded,
        .places = {.request = request, .home = loaded.home, .user = user, .uid = uid},
        .account_home = other_home ? account_home : NULL,
        .trusting = spec->trusting,
        .snapshot = spec->snapshot ?: &own_snapshot,
        .replaying = spec->snapshot && spec->snapshot->length,
        .error = error,
    };
    if (!loader.replaying)
        snapshot_begin(loader.snapshot);
    TRY(find_workspace(&loader));
    TRY(load_in_workspace(&loader, spec->system_policy));
    *policy = TAKE(loaded, (struct policy){0});
    return 0;
}

int policy_load(const struct policy_request *request, struct policy *policy, struct error *error)
{
    return policy_load_with(request, &(struct load_spec){.system_policy = SYSTEM_POLICY}, policy, error);
}
