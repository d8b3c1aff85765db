/*
 * Judges where a configuration makes git fetch and push. Git outside has the user's credentials and no walls,
 * and it runs the hooks of a remote on this machine.
 */
#include "lib/compiled_policy/gates.h"
#include "lib/compiled_policy/hosts.h"
#include "lib/vet/git/git.h"

#define URLS "remote.*.@(url|pushurl)"
/* Each names a remote. Any other word is taken for an address. */
#define CHOICES "@(branch.*.@(remote|pushremote)|remote.pushdefault)"
/* Any command fetches a missing object from such a remote, `git status` too. */
#define PROMISES "remote.*.@(promisor|partialclonefilter)"
/* With these, a plain `git push` sends more than its branch, or sends it elsewhere. */
#define WIDENERS "@(remote.*.@(pushurl|push|mirror)|push.@(default|followtags)|submodule.recurse)"
#define REWRITE_VARIABLE ".pushinsteadof"
/* So that the work, which grows with the square of their number, stays small. */
#define SETTINGS_MAX 20000
/* The next start makes a rule for each folder on the way to a remote, and for each part of its name. */
#define PATH_PARTS_MAX 64

/* A route is one way in which the settings make git go somewhere: a setting whose key has one of these in
 * front. */
enum {
    GOES_IF_NAMED = 'n',
    GOES_UNASKED = 'u',
    GOES_BY_ITSELF = 'p'
};

struct remote_review {
    const struct change *change;
    struct reach reach;
    const git_settings *before;
    const git_settings *after;
    const char *tree; /* set if the repository is the user's: the workspace's own, or there at the start */
    strings names;    /* of its remotes at the start */
    strings addresses;
    bool fetches_all;
    git_settings old_routes;
    git_settings routes;
    struct error *error;
};

char *git_remote_name(const char *key)
{
    const char *name = text_after(key, "remote."), *end = name ? strrchr(name, '.') : NULL;
    return end ? format_text("%.*s", (int)(end - name), name) : NULL;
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

static bool is_allowed(const struct remote_review *review, const char *target)
{
    return hosts_allow(review->reach.compiled->hosts, target);
}

static bool is_listed(const struct remote_review *review, const char *address)
{
    AUTO_FREE char *target = git_address_host(address);
    if (!target || is_allowed(review, target))
        return target;
    /* A host that may have the workspace by HTTPS may have it by ssh. */
    char *port = strrchr(target, ':');
    *port++ = '\0';
    return strcmp(port, "22") == 0 && is_allowed(review, target);
}

static int refuse_local(const struct remote_review *review, const char *key)
{
    return fail(review->error, EACCES,
                "%.60s leads to a folder whose hooks are not guarded; give a path that ends in .git", key);
}

static bool turns_push_off(const struct remote_review *review, const char *key, const char *address)
{
    return git_matches("remote.*.pushurl", key) && words_have(GIT_NO_PUSH, address) &&
           path_within(review->tree ?: review->change->path, review->change->workspace);
}

static void add_once(strings *list, const char *text)
{
    if (!strings_have(list, text))
        vector_push(list, copy_text(text));
}

static void list_routes(const struct remote_review *review, const git_settings *settings,
                        git_settings *routes)
{
    /* The remotes that git uses without being told, those that it uses by itself, and those with an address.
     */
    AUTO_STRINGS strings chosen = strings_copy(&review->names), promised = {0}, defined = {0};
    add_once(&chosen, "origin");
    vector_foreach (setting, settings) {
        AUTO_FREE char *name = git_remote_name(setting->key);
        if (name && git_matches("*.url", setting->key) && setting->value && *setting->value)
            add_once(&defined, name);
        else if (name && git_matches(PROMISES, setting->key) &&
                 !(git_is_false(setting) && git_matches("*.promisor", setting->key)))
            add_once(&promised, name);
        else if (setting->value && strcmp(setting->key, "extensions.partialclone") == 0)
            add_once(&promised, setting->value);
        else if (setting->value && git_matches(CHOICES, setting->key))
            add_once(&chosen, setting->value);
    }
    /* Git takes the only remote, whatever its name. */
    if (defined.count == 1)
        add_once(&chosen, defined.items[0]);

    vector_foreach (setting, settings) {
        const char *value = setting->value ?: "";
        AUTO_FREE char *name = git_matches(URLS, setting->key) ? git_remote_name(setting->key) : NULL;
        if (!name &&
            (!git_matches(CHOICES, setting->key) || strings_have(&defined, value) || !strcmp(value, ".")))
            continue;
        bool is_promised = strings_have(&promised, name ?: value);
        /* A repository that had no remote has no push to redirect, so it may be given its first. */
        bool unasked = is_promised || review->fetches_all ||
                       (review->addresses.count > 0 && strings_have(&chosen, name ?: value));
        char how = name && is_promised ? GOES_BY_ITSELF : unasked ? GOES_UNASKED : GOES_IF_NAMED;
        vector_push(routes, (struct git_setting){format_text("%c%s", how, setting->key), copy_text(value)});
    }
    /* With no address of its own, a remote's name is its address. */
    vector_foreach (name, &promised) {
        AUTO_FREE char *key = format_text("%cremote.%s.promisor", GOES_BY_ITSELF, *name);
        if (!strings_have(&defined, *name))
            git_settings_add(routes, key, *name);
    }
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

static bool runs_no_planted_hook(struct remote_review *review, const char *push)
{
    return (git_matches(NO_REPOSITORY "*", push) && !strchr(push, '[')) ||
           (git_address_path(push) && git_local_stays_guarded(&review->reach, push));
}

static bool is_harmless_rewrite(struct remote_review *review, const struct git_setting *rewrite)
{
    AUTO_FREE char *base = base_of_rewrite(rewrite);
    vector_foreach (route, &review->routes)
        if (strcmp(route->value, rewrite->value) == 0)
            return runs_no_planted_hook(review, base);
    return false;
}

static int check_additions(struct remote_review *review)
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

/* The user chose to fetch from an address that was there at the start, and not to have it done for them. */
static bool was_chosen(const struct remote_review *review, const struct git_setting *route,
                       bool was_rewritten)
{
    bool counts = route->key[0] != GOES_BY_ITSELF && !was_rewritten;
    vector_foreach (old, &review->old_routes)
        counts |= old->key[0] == GOES_BY_ITSELF && strcmp(old->value, route->value) == 0;
    AUTO_FREE char *identity = git_address_identity(route->value);
    return counts && strings_have(&review->addresses, identity);
}

static int check_route(struct remote_review *review, const struct git_setting *route)
{
    const char *key = route->key + 1, *address = route->value;
    AUTO_FREE char *old_push = rewritten(review->before, route, false);
    AUTO_FREE char *push = rewritten(review->after, route, false);
    if (strcmp(push ?: "", old_push ?: "") == 0 && git_settings_have(&review->old_routes, route))
        return 0;
    if (push)
        return runs_no_planted_hook(review, push) ? 0 : refuse_local(review, key);
    if (was_chosen(review, route, old_push) || turns_push_off(review, key, address))
        return 0;
    bool unasked = route->key[0] != GOES_IF_NAMED;
    if (!git_address_path(address))
        return !unasked || is_listed(review, address)
                   ? 0
                   : fail(review->error, EACCES, "%.100s would send git outside to a host that is not listed",
                          key);
    /* Test suites and package managers make all kinds of repositories in temp folders and caches. */
    bool matters = review->tree || unasked || path_within(review->change->path, review->change->workspace);
    return matters && !git_local_stays_guarded(&review->reach, address) ? refuse_local(review, key) : 0;
}

/* The folder or file that a local address names now. */
static char *path_of_address(const struct remote_review *review, const char *address)
{
    const char *path = git_address_path(address);
    if (path[0] == '/')
        return copy_text(path);
    AUTO_FREE char *git_directory = path_folder(review->change->path);
    AUTO_FREE char *above = format_text("%s/..", git_directory);
    AUTO_FREE char *whole = path_from(review->tree ?: above, path);
    return resolve_path(whole);
}

static void add_rewrite(struct remote_amendments *amendments, const char *push, const char *address)
{
    if (!git_settings_have(&amendments->rewrites, &(struct git_setting){(char *)push, (char *)address}))
        git_settings_add(&amendments->rewrites, push, address);
}

static void amend_route(struct remote_review *review, const struct git_setting *route,
                        struct remote_amendments *amendments)
{
    /* Git takes a name with no remote for a path, and leaves one for a moment when it renames a remote. */
    if (git_matches(CHOICES, route->key + 1) && !strchr(route->value, '/')) {
        add_rewrite(amendments, NO_REPOSITORY, route->value);
        return;
    }
    AUTO_FREE char *path = path_of_address(review, route->value);
    AUTO_FREE char *push = git_local_push_address(&review->reach, path);
    if (!push)
        return;
    /* The address stays the same path, since those of submodules count from it. */
    char *address = git_matches("*.pushurl", route->key) || route->key[0] == GOES_BY_ITSELF
                        ? copy_text(push)
                        : format_text("%s%s%s", git_matches("file://*", route->value) ? "file://" : "",
                                      path[1] == '/' ? "" : "/", path);
    if (strcmp(address, push) != 0)
        add_rewrite(amendments, push, address);
    git_settings_add(&amendments->refused, route->key + 1, route->value);
    vector_push(&amendments->addresses, address);
}

static void review_clear(struct remote_review *review)
{
    reach_clear(&review->reach);
    strings_clear(&review->names);
    strings_clear(&review->addresses);
    git_settings_clear(&review->old_routes);
    git_settings_clear(&review->routes);
}

static void recall_start(struct remote_review *review, const strings *gates)
{
    AUTO_FREE char *section = git_start_section(review->change->path);
    review->fetches_all = gates_switch(gates, section, START_FETCHES_ALL);
    const char *identity_at_start = gates_value(gates, section, START_FOLDER);
    AUTO_FREE char *folder = path_folder(review->change->path);
    AUTO_FREE char *identity = identity_at_start ? git_folder_identity(folder) : NULL;
    if (identity && strcmp(identity, identity_at_start) != 0)
        return;
    review->tree = gates_value(gates, section, START_TREE);
    review->names = gates_values(gates, section, START_REMOTE);
    review->addresses = gates_values(gates, section, START_ADDRESS);
}

int vet_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                    struct remote_amendments *amendments, struct error *error)
{
    static const struct compiled_policy EMPTY;
    if (after->count > SETTINGS_MAX)
        return fail(error, EACCES, "it has more than %d settings", SETTINGS_MAX);
    CLEANUP(review_clear)
    struct remote_review review = {
        change, {.compiled = change->compiled ?: &EMPTY}, before, after, .error = error};
    recall_start(&review, &review.reach.compiled->gates);
    list_routes(&review, before, &review.old_routes);
    list_routes(&review, after, &review.routes);
    TRY(check_additions(&review));

    int result = 0;
    struct error later;
    vector_foreach (route, &review.routes) {
        review.error = result < 0 ? &later : error;
        int verdict = check_route(&review, route);
        result = result ?: verdict;
        if (!amendments)
            continue;
        /* The second time round, on BPF-LSM, only the new content has the amendments. */
        AUTO_FREE char *push = rewritten(before, route, true) ?: rewritten(after, route, true);
        if (push)
            add_rewrite(amendments, push, route->value);
        else if (verdict < 0 && git_address_path(route->value))
            amend_route(&review, route, amendments);
    }
    return result;
}
