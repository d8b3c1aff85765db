#include "lib/vet/git/remotes.h"

#include <sha2.h>

#include "lib/compiled_policy/compiled_policy.h"
#include "lib/compiled_policy/gates.h"
#include "lib/compiled_policy/hosts.h"
#include "lib/vet/git/address.h"
#include "lib/vet/git/git.h"
#include "lib/vet/git/local.h"

#define URLS "remote.*.@(url|pushurl)"
/* Each names a remote. Any other word is taken for an address. */
#define CHOICES "@(branch.*.@(remote|pushremote)|remote.pushdefault)"
/* Any command fetches a missing object from such a remote, `git status` too. */
#define PROMISES "remote.*.@(promisor|partialclonefilter)"
/* With these, a plain `git push` sends more than its branch, or sends it elsewhere. */
#define WIDENERS "@(remote.*.@(pushurl|push|mirror)|push.@(default|followtags)|submodule.recurse)"
/* As a push address, these make a push fail. The defaults see to it that they lead to no planted hooks. */
#define NO_PUSH "no[_-]push"
#define REWRITE_VARIABLE ".pushinsteadof"
/* So that the work, which grows with the square of their number, stays small. */
#define SETTINGS_MAX 20000
/* The next start makes a rule for each folder on the way to a remote, and for each part of its name. */
#define PATH_PARTS_MAX 64

struct review {
    const struct change *change;
    const struct compiled_policy *compiled;
    const git_settings *before;
    const git_settings *after;
    const char *tree; /* set if the repository is the user's: the workspace's own, or there at the start */
    strings names;    /* of its remotes at the start */
    strings addresses;
    strings chosen;   /* the remotes that git now uses without being told */
    strings promised; /* those that it uses by itself */
    strings defined;
    git_settings old_routes;
    git_settings routes;
    bool fetches_all;
    struct error *error;
};

char *git_start_section(const char *config_path)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];
    return format_text(START_SECTION ".%s",
                       SHA256Data((const uint8_t *)config_path, strlen(config_path), digest));
}

char *git_folder_identity(const char *folder)
{
    struct statx status;
    if (statx(AT_FDCWD, folder, 0, STATX_INO | STATX_BTIME, &status) < 0)
        return NULL;
    struct statx_timestamp birth =
        status.stx_mask & STATX_BTIME ? status.stx_btime : (struct statx_timestamp){0};
    return format_text("%llu %lld.%u", status.stx_ino, birth.tv_sec, birth.tv_nsec);
}

/* NULL for a setting that is not about a repository. */
static char *section_of(const char *setting)
{
    size_t start = strlen(START_SECTION ".");
    if (strncmp(setting, START_SECTION ".", start) != 0)
        return NULL;
    return format_text("%.*s", (int)(start + strcspn(setting + start, ".")), setting);
}

void git_keep_start(strings *gates, const strings *start, const char *workspace)
{
    strings kept = {0};
    vector_foreach (setting, start) {
        AUTO_FREE char *section = section_of(*setting);
        if (section)
            vector_push(&kept, copy_text(*setting));
    }
    if (kept.count == 0)
        return;
    vector_foreach (setting, gates) {
        AUTO_FREE char *section = section_of(*setting);
        const char *tree = section ? gates_value(gates, section, START_TREE) : NULL;
        if (!section || (tree && !path_within(tree, workspace) && !gates_value(start, section, START_TREE)))
            vector_push(&kept, copy_text(*setting));
    }
    strings_clear(gates);
    *gates = kept;
}

char *git_remote_name(const char *key)
{
    size_t start = strlen("remote.");
    if (strncmp(key, "remote.", start) != 0 || !strchr(key + start, '.'))
        return NULL;
    return format_text("%.*s", (int)(strrchr(key, '.') - key - start), key + start);
}

bool git_key_holds_address(const char *key)
{
    return git_matches(URLS, key) || git_matches(CHOICES, key) || git_matches("submodule.*.url", key);
}

/*
 * Git rewrites each address that starts with the value. An absolute path means the same with a second slash
 * in front, and then starts no address that anybody would type.
 */
static bool is_rewrite(const struct git_setting *setting)
{
    return setting->value && git_matches("url.*" REWRITE_VARIABLE, setting->key) &&
           (git_matches("?(file://)//*", setting->value) ||
            (strcmp(setting->key, "url." NO_REPOSITORY REWRITE_VARIABLE) == 0 &&
             !strpbrk(setting->value, "/:")));
}

bool git_setting_is_about_remotes(const struct git_setting *setting)
{
    return git_matches(PROMISES, setting->key) || git_matches(WIDENERS, setting->key) || is_rewrite(setting);
}

static bool is_listed(const struct review *review, const char *address)
{
    AUTO_FREE char *target = git_address_host(address);
    if (!target)
        return false;
    /* A host that may have the workspace by HTTPS may have it by ssh. */
    char *port = strrchr(target, ':');
    AUTO_FREE char *by_https =
        strcmp(port, ":22") == 0 ? format_text("%.*s", (int)(port - target), target) : NULL;
    const char *targets[] = {target, by_https};
    for (size_t index = 0; index < COUNT_OF(targets) && targets[index]; index++) {
        struct host_decision decision;
        if (hosts_decide(review->compiled->hosts, targets[index], &decision, &(struct error){0}) == 0 &&
            decision.verdict == VERDICT_ALLOW)
            return true;
    }
    return false;
}

static bool was_known(const struct review *review, const char *address)
{
    AUTO_FREE char *identity = git_address_identity(address);
    return strings_have(&review->addresses, identity);
}

static int refuse_local(const struct review *review, const char *key)
{
    return fail(review->error, EACCES,
                "%.60s leads to a folder whose hooks are not guarded; give a path that ends in .git", key);
}

static bool turns_push_off(const struct review *review, const char *key, const char *address)
{
    return git_matches("remote.*.pushurl", key) && git_matches(NO_PUSH, address) &&
           path_within(review->tree ?: review->change->path, review->change->workspace);
}

/* `unasked` says that git goes there though nobody names it. */
static int check_address(const struct review *review, const char *key, const char *address, bool unasked)
{
    if (was_known(review, address) || turns_push_off(review, key, address))
        return 0;
    if (!git_address_path(address))
        return !unasked || is_listed(review, address)
                   ? 0
                   : fail(review->error, EACCES, "%.100s would send git outside to a host that is not listed",
                          key);
    if (git_local_stays_guarded(review->compiled, address))
        return 0;
    /* Test suites and package managers make all kinds of repositories in temp folders and caches. */
    return review->tree || unasked || path_within(review->change->path, review->change->workspace)
               ? refuse_local(review, key)
               : 0;
}

static void add_once(strings *list, const char *text)
{
    if (!strings_have(list, text))
        vector_push(list, copy_text(text));
}

static void find_roles(struct review *review, const git_settings *settings)
{
    strings_clear(&review->chosen);
    strings_clear(&review->promised);
    strings_clear(&review->defined);
    review->chosen = strings_copy(&review->names);
    add_once(&review->chosen, "origin");
    vector_foreach (setting, settings) {
        AUTO_FREE char *name = git_remote_name(setting->key);
        if (name && git_matches("*.url", setting->key) && setting->value && *setting->value)
            add_once(&review->defined, name);
        else if (name && git_matches(PROMISES, setting->key) &&
                 !(git_is_false(setting) && git_matches("*.promisor", setting->key)))
            add_once(&review->promised, name);
        else if (setting->value && strcmp(setting->key, "extensions.partialclone") == 0)
            add_once(&review->promised, setting->value);
        else if (setting->value && git_matches(CHOICES, setting->key))
            add_once(&review->chosen, setting->value);
    }
    /* Git takes the only remote, whatever its name. */
    if (review->defined.count == 1)
        add_once(&review->chosen, review->defined.items[0]);
}

/* A repository that had no remote has no push to redirect, so it may be given its first. */
static bool is_used_unasked(const struct review *review, const char *name)
{
    return strings_have(&review->promised, name) || review->fetches_all ||
           (review->addresses.count > 0 && strings_have(&review->chosen, name));
}

/* Each way in which the settings make git go somewhere, as a setting whose key has a letter in front. */
enum {
    GOES_IF_NAMED = 'n',
    GOES_UNASKED = 'u',
    GOES_BY_ITSELF = 'p'
};

static void list_routes(struct review *review, const git_settings *settings, git_settings *routes)
{
    find_roles(review, settings);
    vector_foreach (setting, settings) {
        const char *value = setting->value ?: "";
        AUTO_FREE char *name = git_remote_name(setting->key);
        char how = 0;
        if (name && git_matches(URLS, setting->key))
            how = strings_have(&review->promised, name) ? GOES_BY_ITSELF
                  : is_used_unasked(review, name)       ? GOES_UNASKED
                                                        : GOES_IF_NAMED;
        else if (git_matches(CHOICES, setting->key) && !strings_have(&review->defined, value) &&
                 strcmp(value, ".") != 0)
            how = is_used_unasked(review, value) ? GOES_UNASKED : GOES_IF_NAMED;
        if (how)
            vector_push(routes,
                        (struct git_setting){format_text("%c%s", how, setting->key), copy_text(value)});
    }
    /* With no address of its own, a remote's name is its address. */
    vector_foreach (name, &review->promised)
        if (!strings_have(&review->defined, *name))
            vector_push(routes,
                        (struct git_setting){format_text("%cremote.%s.promisor", GOES_BY_ITSELF, *name),
                                             copy_text(*name)});
}

static bool widens_push(const struct git_setting *setting)
{
    if (strcmp(setting->key, "push.default") == 0)
        return !git_matches("@(simple|current|nothing)", setting->value ?: "");
    return git_matches(WIDENERS, setting->key) &&
           !(git_is_false(setting) && !git_matches("*.push?(url)", setting->key));
}

static bool is_too_long(const char *path)
{
    size_t parts = 1;
    for (const char *at = path; *at; at++)
        parts += *at == '/';
    return parts > PATH_PARTS_MAX || strlen(path) >= PATH_MAX;
}

static char *base_of_rewrite(const struct git_setting *rewrite)
{
    return format_text("%.*s", (int)(strlen(rewrite->key) - strlen("url." REWRITE_VARIABLE)),
                       rewrite->key + strlen("url."));
}

static bool runs_no_planted_hook(const struct review *review, const char *push)
{
    return (git_matches(NO_REPOSITORY "*", push) && !strchr(push, '[')) ||
           (git_address_path(push) && git_local_stays_guarded(review->compiled, push));
}

static bool is_harmless_rewrite(const struct review *review, const struct git_setting *rewrite)
{
    AUTO_FREE char *base = base_of_rewrite(rewrite);
    vector_foreach (route, &review->routes)
        if (strcmp(route->value, rewrite->value) == 0)
            return runs_no_planted_hook(review, base);
    return false;
}

static int check_additions(const struct review *review)
{
    /* Each file is judged alone, so what one says of a remote must not be finished in another. */
    bool is_second_file = git_matches("*/config.worktree", review->change->path);
    vector_foreach (setting, review->after) {
        if (is_rewrite(setting) && !git_settings_have(review->before, setting) &&
            !is_harmless_rewrite(review, setting))
            return fail(review->error, EACCES, "%.100s would change where your next push goes", setting->key);
        AUTO_FREE char *name = git_remote_name(setting->key);
        bool widens = widens_push(setting) && !turns_push_off(review, setting->key, setting->value ?: "");
        if ((!name && !widens && !git_matches(CHOICES, setting->key)) ||
            git_settings_have(review->before, setting))
            continue;
        if (is_second_file)
            return fail(review->error, EACCES, "%.100s may not be set for one work tree", setting->key);
        if (name && name[0] == '-')
            return fail(review->error, EACCES, "git would take the name in %.100s for an option",
                        setting->key);
        const char *path =
            git_key_holds_address(setting->key) ? git_address_path(setting->value ?: "") : NULL;
        if ((name && is_too_long(name)) || (path && is_too_long(path)))
            return fail(review->error, EACCES, "the name or the path in %.100s is too long", setting->key);
        if (widens && review->tree)
            return fail(review->error, EACCES, "%.100s would change what your next push sends, or where",
                        setting->key);
    }
    return 0;
}

/*
 * Where a push goes in place of a local route's address, or NULL. As in git, the longest match wins. With
 * `whole`, the terminator is compared too, so only a rewrite of that very address counts.
 */
static char *rewritten(const git_settings *settings, const struct git_setting *route, bool whole)
{
    if (route->key[0] == GOES_BY_ITSELF || git_matches("*.pushurl", route->key) ||
        !git_address_path(route->value))
        return NULL;
    const struct git_setting *best = NULL;
    vector_foreach (setting, settings)
        if (setting->value && strncmp(route->value, setting->value, strlen(setting->value) + whole) == 0 &&
            is_rewrite(setting) && (!best || strlen(setting->value) > strlen(best->value)))
            best = setting;
    AUTO_FREE char *base = best ? base_of_rewrite(best) : NULL;
    return best ? format_text("%s%s", base, route->value + strlen(best->value)) : NULL;
}

static int check_route(const struct review *review, const struct git_setting *route)
{
    AUTO_FREE char *old_push = rewritten(review->before, route, false);
    AUTO_FREE char *push = rewritten(review->after, route, false);
    if (strcmp(push ?: "", old_push ?: "") == 0 && git_settings_have(&review->old_routes, route))
        return 0;
    if (push)
        return runs_no_planted_hook(review, push) ? 0 : refuse_local(review, route->key + 1);
    /* The user chose to fetch from there, and not to have it done for them. */
    struct review strict = *review;
    if (route->key[0] == GOES_BY_ITSELF || old_push)
        strict.addresses = (strings){0};
    vector_foreach (old, &review->old_routes)
        if (old->key[0] == GOES_BY_ITSELF && strcmp(old->value, route->value) == 0)
            strict.addresses = review->addresses;
    return check_address(&strict, route->key + 1, route->value, route->key[0] != GOES_IF_NAMED);
}

static void review_clear(struct review *review)
{
    strings_clear(&review->names);
    strings_clear(&review->addresses);
    strings_clear(&review->chosen);
    strings_clear(&review->promised);
    strings_clear(&review->defined);
    git_settings_clear(&review->old_routes);
    git_settings_clear(&review->routes);
}

static bool was_made_again(const char *config, const char *identity_at_start)
{
    AUTO_FREE char *folder = path_folder(config);
    AUTO_FREE char *identity = identity_at_start ? git_folder_identity(folder) : NULL;
    return identity && strcmp(identity, identity_at_start) != 0;
}

static int review_start(struct review *review, const struct change *change, const git_settings *before,
                        const git_settings *after, struct error *error)
{
    static const struct compiled_policy NO_COMPILED_POLICY;
    if (after->count > SETTINGS_MAX)
        return fail(error, EACCES, "it has more than %d settings", SETTINGS_MAX);
    const struct compiled_policy *compiled = change->compiled ?: &NO_COMPILED_POLICY;
    AUTO_FREE char *section = git_start_section(change->path);
    *review = (struct review){
        .change = change,
        .compiled = compiled,
        .before = before,
        .after = after,
        .fetches_all = gates_switch(&compiled->gates, section, START_FETCHES_ALL),
        .error = error,
    };
    if (!was_made_again(change->path, gates_value(&compiled->gates, section, START_FOLDER))) {
        review->tree = gates_value(&compiled->gates, section, START_TREE);
        review->names = gates_values(&compiled->gates, section, START_REMOTE);
        review->addresses = gates_values(&compiled->gates, section, START_ADDRESS);
    }
    list_routes(review, before, &review->old_routes);
    list_routes(review, after, &review->routes);
    return check_additions(review);
}

int vet_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                    struct error *error)
{
    CLEANUP(review_clear) struct review review = {0};
    int result = review_start(&review, change, before, after, error);
    vector_foreach (route, &review.routes)
        result = result ?: check_route(&review, route);
    return result;
}

/* The folder or file that a local address names now. */
static char *path_of_address(const struct review *review, const char *address)
{
    const char *path = git_address_path(address);
    if (path[0] == '/')
        return copy_text(path);
    AUTO_FREE char *git_directory = path_folder(review->change->path);
    AUTO_FREE char *above = format_text("%s/..", git_directory);
    AUTO_FREE char *whole = path_from(review->tree ?: above, path);
    return resolve_path(whole) ?: TAKE(whole, NULL);
}

static void add_rewrite(struct remote_amendments *amendments, const char *push, const char *address)
{
    if (!git_settings_have(&amendments->rewrites, &(struct git_setting){(char *)push, (char *)address}))
        vector_push(&amendments->rewrites, (struct git_setting){copy_text(push), copy_text(address)});
}

static void amend_route(const struct review *review, const struct git_setting *route,
                        struct remote_amendments *amendments)
{
    /* Git takes a name with no remote for a path, and leaves one for a moment when it renames a remote. */
    if (git_matches(CHOICES, route->key + 1) && !strchr(route->value, '/')) {
        add_rewrite(amendments, NO_REPOSITORY, route->value);
        return;
    }
    AUTO_FREE char *path = path_of_address(review, route->value);
    AUTO_FREE char *push = git_local_push_address(review->compiled, path);
    if (!push)
        return;
    /* The address stays the same path, since those of submodules count from it. */
    char *address = git_matches("*.pushurl", route->key) || route->key[0] == GOES_BY_ITSELF
                        ? copy_text(push)
                        : format_text("%s%s%s", git_matches("file://*", route->value) ? "file://" : "",
                                      path[1] == '/' ? "" : "/", path);
    if (strcmp(address, push) != 0)
        add_rewrite(amendments, push, address);
    vector_push(&amendments->refused,
                (struct git_setting){copy_text(route->key + 1), copy_text(route->value)});
    vector_push(&amendments->addresses, address);
}

void amend_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                       struct remote_amendments *amendments)
{
    struct error ignored;
    CLEANUP(review_clear) struct review review = {0};
    if (review_start(&review, change, before, after, &ignored) < 0)
        return;
    vector_foreach (route, &review.routes) {
        /* The second time round, on BPF-LSM, only the new content has the amendments. */
        AUTO_FREE char *push = rewritten(before, route, true) ?: rewritten(after, route, true);
        if (push)
            add_rewrite(amendments, push, route->value);
        else if (git_address_path(route->value) && check_route(&review, route) < 0)
            amend_route(&review, route, amendments);
    }
}

void remote_amendments_clear(struct remote_amendments *amendments)
{
    git_settings_clear(&amendments->refused);
    strings_clear(&amendments->addresses);
    git_settings_clear(&amendments->rewrites);
}
