#include "lib/policy/read/load.h"

#include "lib/base/suggest.h"
#include "lib/compiled_policy/gates.h"
#include "lib/policy/read/builtin.h"
#include "lib/policy/read/loader.h"
#include "lib/policy/read/misplaced.h"
#include "lib/policy/read/repository.h"
#include "lib/policy/read/snapshot.h"
#include "lib/policy/read/trust.h"

/* Half of a SHA-256, in hex: short enough to leave room for a socket's path. */
#define CACHE_NAME_LENGTH 32
#define APPROVALS_MAX 4096

static int load_builtin(struct loader *loader, const struct source *from, const struct builtin *builtin)
{
    /* An untrusted source loads only the restrictions, so the profile is not there yet for later ones. */
    if (builtin->class != BUILTIN_DEFAULTS && !from->ignored) {
        bool loaded = strings_have(&loader->policy->profiles, builtin->name);
        if (loaded && builtin->class == BUILTIN_AGENTS)
            return 0;
        if (!loaded)
            vector_push(&loader->policy->profiles, copy_text(builtin->name));
        if (builtin->class == BUILTIN_AGENTS)
            imply_install_rules(loader, builtin->name);
    }
    struct source source = {.layer = LAYER_BUILTIN, .asked_in = from->asked_in, .ignored = from->ignored};
    CLEANUP(document_clear) struct document document;
    int result = document_parse(builtin->name, (struct blob){(void *)builtin->text, builtin->size}, &document,
                                loader->error);
    return result < 0 ? result : read_document(loader, &source, &document);
}

static int find_profile(const char *name, const struct builtin **profile, struct error *error)
{
    *profile = builtin_find(name);
    if (*profile && (*profile)->class != BUILTIN_DEFAULTS)
        return 0;
    struct suggestion suggestion = {.typed = name};
    AUTO_BUFFER struct buffer names = {0};
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++) {
        if (builtin->class == BUILTIN_DEFAULTS)
            continue;
        suggestion_offer(&suggestion, builtin->name);
        buffer_format(&names, "%s%s", names.length ? ", " : "", builtin->name);
    }
    if (suggestion.best)
        return fail(error, EINVAL, "unknown profile \"%s\"; did you mean \"%s\"?", name, suggestion.best);
    return fail(error, EINVAL, "unknown profile \"%.80s\"; the profiles are %s", name, names.data);
}

/* A container has no say in the machine's policy, or in one that root names for it. */
static bool is_hosts(enum layer layer)
{
    return layer == LAYER_SYSTEM || layer == LAYER_FILE;
}

static int read_policy_file(struct loader *loader, enum layer layer, const char *path)
{
    AUTO_BUFFER struct buffer content = {0};
    int result =
        loader->replaying
            ? -ENOENT
            : (is_hosts(layer) ? read_host_file : read_regular_file)(path, DOCUMENT_BYTES_MAX, &content);
    if (result == -EFBIG)
        return fail(loader->error, result, "%s: a policy file may have at most %d bytes", path,
                    DOCUMENT_BYTES_MAX);
    if (result == -EINVAL)
        return fail(loader->error, result, "%s: a policy must be a regular file, not a pipe or a device",
                    path);
    if (result < 0)
        return fail_system(loader->error, result, "cannot read the policy %s", path);
    AUTO_FREE char *real_path = realpath(path, NULL);
    struct policy_file file = {layer, true, path, real_path ?: path, {content.data, content.length}};
    if (layer == LAYER_WORKSPACE && !loader->trusting)
        file.trusted = trust_holds(
            &(struct trust_subject){loader->places.home, loader->places.workspace, path, file.content});
    snapshot_add(loader->snapshot, &file);
    return 0;
}

static int find_policy_file(struct loader *loader, enum layer layer, const char *path,
                            struct policy_file *file)
{
    if (loader->policy->files.count == POLICY_FILES_MAX)
        return fail(loader->error, E2BIG, "a policy may be made of at most %d files", POLICY_FILES_MAX);
    int result = 0;
    while (result == 0 && !snapshot_find(loader->snapshot, layer, path, file))
        result = read_policy_file(loader, layer, path);
    return result;
}

static int load_content(struct loader *loader, struct source source, const char *path,
                        const struct policy_file *file, bool named)
{
    vector_push(&loader->policy->files, copy_text(path));
    add_own_rule(loader, FILES_PROTECT, path);
    unsigned ignored = 0;
    if (!source.ignored && !file->trusted)
        source.ignored = &ignored;

    CLEANUP(document_clear) struct document document;
    TRY(document_parse(path, file->content, &document, loader->error));
    if (named && document.roots.count == 0)
        return fail(loader->error, EINVAL, "%s:1:1: the policy is empty; the smallest one is \"version: 1\"",
                    path);

    vector_push(&loader->open_files, copy_text(file->real_path));
    int result = read_document(loader, &source, &document);
    free(loader->open_files.items[--loader->open_files.count]);
    if (ignored)
        vector_push(
            &loader->policy->notices,
            format_text("%s is not trusted as it stands, so its restrictions apply and its grants are "
                        "ignored; read it, then run `agentguard trust`",
                        path));
    return result;
}

static bool is_named(const struct policy_request *request, const char *path)
{
    vector_foreach (file, &request->files)
        if (is_one_file(path, *file))
            return true;
    return false;
}

/* Whether a layer that need not have a file has one. A link that dangles is a mistake, and so counts. */
static bool has_file(const struct loader *loader, enum layer layer, const char *path)
{
    if (loader->replaying)
        return snapshot_find(loader->snapshot, layer, path, &(struct policy_file){0});
    struct stat status;
    if ((is_hosts(layer) ? lstat_host : lstat)(path, &status) == 0)
        return layer != LAYER_WORKSPACE || !is_named(loader->request, path);
    if (errno != EACCES || layer != LAYER_USER)
        return errno != ENOENT && errno != ENOTDIR;
    /* A home that the user cannot enter holds no policy of theirs, but a folder that sudo made for one may.
     */
    AUTO_FREE char *folder = path_from(loader->policy->home, CONFIG_FOLDER);
    return lstat(folder, &status) == 0;
}

static int load_file(struct loader *loader, enum layer layer, const char *path)
{
    bool named = layer == LAYER_FILE;
    if (!named && !has_file(loader, layer, path))
        return 0;
    struct policy_file file = {0};
    TRY(find_policy_file(loader, layer, path, &file));
    struct source source = {.layer = layer, .asked_in = layer, .firm = layer == LAYER_SYSTEM};
    return load_content(loader, source, path, &file, named);
}

int load_extension(struct loader *loader, const struct source *source, const char *name,
                   const struct document *from, const struct node *at)
{
    struct error *error = loader->error;
    if (!strpbrk(name, "/.")) {
        const struct builtin *profile;
        if (++loader->extensions > POLICY_EXTENSIONS_MAX)
            return document_fail(from, at, error, "more than %d profiles", POLICY_EXTENSIONS_MAX);
        if (find_profile(name, &profile, error) < 0)
            return document_fail(from, at, error, "%s", error->text);
        return load_builtin(loader, source, profile);
    }

    AUTO_FREE char *expanded = NULL;
    int result = expand_value(&loader->places, name, &expanded, error);
    if (result < 0)
        return document_fail(from, at, error, result == -ENOENT ? "$%s is not set" : "%s", error->text);
    AUTO_FREE char *folder = copy_text(loader->open_files.items[loader->open_files.count - 1]);
    *strrchr(folder, '/') = '\0';
    AUTO_FREE char *path = path_from(folder, expanded + (strncmp(expanded, "./", 2) == 0 ? 2 : 0));
    struct policy_file file = {0};
    if (find_policy_file(loader, source->layer, path, &file) < 0)
        return document_fail(from, at, error, "%s", error->text);
    if (strings_have(&loader->open_files, file.real_path))
        return document_fail(from, at, error, "%s extends itself", path);
    return load_content(loader, *source, path, &file, true);
}

static int load_flags(struct loader *loader)
{
    const struct policy_request *request = loader->request;
    const struct source source = {.layer = LAYER_FLAG, .asked_in = LAYER_FLAG};
    vector_foreach (name, &request->profiles) {
        const struct builtin *profile;
        TRY(find_profile(*name, &profile, loader->error));
        TRY(load_builtin(loader, &source, profile));
    }
    vector_foreach (rule, &request->rules) {
        AUTO_FREE char *flag = format_text("--%s", flag_name(rule->kind));
        if (add_rule(loader, &source, rule->kind, rule->text, NULL, flag) < 0) {
            AUTO_FREE char *reason = copy_text(loader->error->text);
            return fail(loader->error, EINVAL, "%s %.200s: %s", flag, rule->text, reason);
        }
    }
    if (request->seconds)
        set_limit(loader, &source, &loader->policy->limits.seconds, request->seconds, "--timeout");
    loader->policy->audit |= request->audit;
    return 0;
}

static int load_defaults(struct loader *loader)
{
    const struct source source = {.layer = LAYER_BUILTIN};
    int result = 0;
    for (const struct builtin *builtin = BUILTINS; builtin->name && result == 0; builtin++)
        if (builtin->class == BUILTIN_DEFAULTS)
            result = load_builtin(loader, &source, builtin);
    const char *command = loader->request->command;
    const struct builtin *agent = command ? builtin_find(basename(command)) : NULL;
    if (result < 0 || !agent || agent->class != BUILTIN_AGENTS)
        return result;
    return load_builtin(loader, &source, agent);
}

static int load_layers(struct loader *loader, const char *system_policy)
{
    struct policy *policy = loader->policy;
    int result = load_defaults(loader);
    if (result == 0)
        result = load_file(loader, LAYER_SYSTEM, system_policy);
    loader->ceiling = policy->limits;
    loader->unexpected_floor = policy->unexpected;
    policy->unexpected_firm = policy->unexpected == UNEXPECTED_DENY;

    AUTO_FREE char *user_file = path_from(policy->home, USER_POLICY);
    if (result == 0)
        result = load_file(loader, LAYER_USER, user_file);
    AUTO_FREE char *workspace_file = path_from(policy->workspace, WORKSPACE_POLICY);
    if (result == 0)
        result = load_file(loader, LAYER_WORKSPACE, workspace_file);
    for (size_t index = 0; result == 0 && index < loader->request->files.count; index++)
        result = load_file(loader, LAYER_FILE, loader->request->files.items[index]);
    return result < 0 ? result : load_flags(loader);
}

static bool is_overruled(const struct rule *rule, enum layer hosts_from, const strings *kept_names)
{
    if (rule->kind == ENV_SET)
        return !rule->firm && strings_have(kept_names, rule->text);
    return (rule->kind == NETWORK_ALLOW || (rule->kind == NETWORK_ASK && !rule->firm)) &&
           rule->layer < hosts_from;
}

/* The reader tier drops the hosts of lower layers, and a variable that a user keeps by name keeps its value.
 */
static void drop_overruled(struct policy *policy, enum layer hosts_from)
{
    CLEANUP(strings_clear) strings kept_names = {0};
    vector_foreach (rule, &policy->rules) {
        if (rule->kind == ENV_KEEP && rule->layer != LAYER_BUILTIN)
            vector_push(&kept_names, copy_text(rule->text));
    }
    size_t kept = 0;
    vector_foreach (rule, &policy->rules) {
        if (!is_overruled(rule, hosts_from, &kept_names)) {
            policy->rules.items[kept++] = *rule;
            continue;
        }
        free(rule->text);
        free(rule->detail);
        free(rule->origin);
    }
    policy->rules.count = kept;
}

static void protect_own_files(struct loader *loader, const char *home)
{
    AUTO_FREE char *config = path_from(home, CONFIG_FOLDER);
    AUTO_FREE char *state = path_from(home, STATE_FOLDER);
    add_own_rule(loader, FILES_PROTECT, config);
    add_own_rule(loader, FILES_PROTECT, state);
}

static void add_implied_rules(struct loader *loader, const struct repository *repository)
{
    enum rule_kind access = loader->read_only ? FILES_READ : FILES_WRITE;
    add_path_rule(loader, access, loader->places.workspace, "builtin:workspace");
    if (repository->common)
        add_path_rule(loader, access, repository->common, "builtin:worktree");
    imply_stream_rules(loader);
    imply_patient_lookups(loader);
    imply_proxies(loader);

    AUTO_FREE char *workspace_file = path_from(loader->places.workspace, WORKSPACE_POLICY);
    add_own_rule(loader, FILES_PROTECT, workspace_file);
    /* Else a sandbox could make the next reload fail. */
    for (const char *const *name = MISNAMED_WORKSPACE_POLICIES; *name; name++) {
        AUTO_FREE char *misnamed = path_from(loader->places.workspace, *name);
        add_own_rule(loader, FILES_PROTECT, misnamed);
    }
    add_own_rule(loader, FILES_PROTECT, "/etc/agentguard");
    add_own_rule(loader, FILES_PROTECT, "/run/agentguard");
    add_own_rule(loader, FILES_DENY, "/var/lib/agentguard");
    add_own_rule(loader, FILES_DENY, "/var/log/agentguard");
    /* Uid 0 could read the keys of the kernel's tables here, and the variables of other users' runs. */
    add_own_rule(loader, FILES_DENY, "/run/agentguard/state");
    add_own_rule(loader, FILES_DENY, "/run/agentguard/helpers");
    add_own_rule(loader, FILES_DENY, "/run/agentguard/bpf");
    add_own_rule(loader, FILES_DENY, "/sys/fs/bpf");
    protect_own_files(loader, loader->places.home);
    if (loader->account_home)
        protect_own_files(loader, loader->account_home);
    imply_events_rule(loader);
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
    int result = check_not_home(workspace, loader->policy->home, loader->error);
    return result < 0 ? result : check_not_home(workspace, loader->account_home, loader->error);
}

/* Notes where answers of "always" are kept for this workspace, and each of them. */
static void add_approvals(struct policy *policy, const char *folder)
{
    gates_add(&policy->gates, ASKS_SECTION, "folder", folder);
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    const struct dirent *entry;
    for (int count = 0; count < APPROVALS_MAX && (entry = readdir(listing)); count++)
        if (entry->d_name[0] != '.')
            gates_add(&policy->gates, ASKS_SECTION, "approved", entry->d_name);
    closedir(listing);
}

static int load_in_workspace(struct loader *loader, const struct load_spec *spec)
{
    struct policy *policy = loader->policy;
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)policy->workspace, strlen(policy->workspace), digest);
    vector_push(&policy->folders,
                format_text("%s/.cache/agentguard/%.*s", policy->home, CACHE_NAME_LENGTH, digest));

    AUTO_FREE char *approvals =
        format_text("%s/" STATE_FOLDER "/approved/%.*s", policy->home, CACHE_NAME_LENGTH, digest);
    add_approvals(policy, approvals);
    if (loader->request->redacted)
        gates_add(&policy->gates, REDACT_SECTION, "concealed", loader->request->redacted);

    CLEANUP(repository_clear) struct repository repository;
    if (repository_find(policy->workspace, &repository) < 0)
        vector_push(
            &policy->notices,
            format_text("%s/.git names a git directory that does not point back at it, so that one stays "
                        "closed; if it is yours, run `git worktree repair`, or grant it with --write",
                        policy->workspace));
    loader->places.workspace = policy->workspace;
    loader->places.cache = policy->folders.items[0];
    loader->places.git_common = repository.common;

    int result = load_layers(loader, spec->system_policy);
    if (result == 0 && !loader->replaying)
        result = misplaced_check_policy(loader->request, spec->system_policy, policy, loader->error);
    if (result < 0)
        return result;
    imply_substitutes(loader);
    drop_overruled(policy, loader->hosts_from);
    add_implied_rules(loader, &repository);
    return 0;
}

static void loader_clear(struct loader *loader)
{
    strings_clear(&loader->open_files);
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
    CLEANUP(loader_clear)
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
    int result = find_workspace(&loader);
    if (result == 0)
        result = load_in_workspace(&loader, spec);
    if (result == 0)
        *policy = TAKE(loaded, (struct policy){0});
    return result;
}

int policy_load(const struct policy_request *request, struct policy *policy, struct error *error)
{
    return policy_load_with(request, &(struct load_spec){.system_policy = SYSTEM_POLICY}, policy, error);
}

/* A home may be missing or read-only. The tool that wants the folder will then say so. */
void policy_make_folders(const struct policy *policy)
{
    vector_foreach (path, &policy->folders)
        make_folders(*path, 0700);
}
