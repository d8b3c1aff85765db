#include "vet/git_remotes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sha2.h>
#include <sys/stat.h>

#include "base/path.h"
#include "policy/files_query.h"
#include "policy/gates.h"
#include "policy/hosts.h"
#include "policy/image.h"
#include "vet/git.h"
#include "vet/git_address.h"

#define URLS "remote.*.@(url|pushurl)"
/* Each names a remote. Any other word is taken for an address. */
#define CHOICES "@(branch.*.@(remote|pushremote)|remote.pushdefault)"
/* Any command fetches a missing object from such a remote, `git status` too. */
#define PROMISES "remote.*.@(promisor|partialclonefilter)"
/* With these, a plain `git push` sends more than its branch, or sends it elsewhere. */
#define WIDENERS "@(remote.*.@(pushurl|push|mirror)|push.@(default|followtags)|submodule.recurse)"
/* As a push address, these make a push fail. The defaults see to it that they lead to no planted hooks. */
#define NO_PUSH "no[_-]push"
#define PUSH_OFF "url." NO_REPOSITORY ".pushinsteadof"
/* So that the work, which grows with the square of their number, stays small. */
#define SETTINGS_MAX 20000
/* The next start makes a rule for each folder on the way to a remote, and for each part of its name. */
#define PATH_PARTS_MAX 64

struct review {
    const struct change *change;
    const struct image *image;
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

bool git_key_is_about_remotes(const char *key)
{
    return git_matches(PROMISES, key) || git_matches(WIDENERS, key) || strcmp(key, PUSH_OFF) == 0;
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
        if (hosts_decide(review->image->hosts, targets[index], &decision, &(struct error){0}) == 0 &&
            decision.verdict == VERDICT_ALLOW)
            return true;
    }
    return false;
}

static const struct file_state *state_at(const struct image *image, const struct mounts *mounts,
                                         const char *path)
{
    return files_state(image->files, files_locate(image->files, mounts, path));
}

static bool may_change(const struct file_state *state)
{
    return (state->rights | state->owned_rights) & RIGHT_CHANGE;
}

static bool may_become_pointer(const struct file_state *state)
{
    return may_change(state) && !(state->flags & FILE_VETTED);
}

/* Whether no sandbox can put a link on the way to the folder or a pointer in its place, or make it bare. */
static bool is_out_of_reach(const struct image *image, const char *path)
{
    CLEANUP(mounts_clear) struct mounts mounts = {0};
    mounts_parse(image->mounts, &mounts);
    AUTO_FREE char *real = copy_text("/");
    /* Git tries this name too. */
    AUTO_FREE char *suffixed = format_text("%s.git", path);
    if (git_name_is_ordinary(suffixed))
        return false;
    for (size_t length; path += strspn(path, "/"), (length = strcspn(path, "/")) > 0; path += length) {
        AUTO_FREE char *next = format_text("%s/%.*s", real[1] ? real : "", (int)length, path);
        bool is_dots = length <= 2 && strspn(path, ".") == length;
        const struct file_state *state = is_dots ? NULL : state_at(image, &mounts, next);
        /* Links in these two lead elsewhere for each process. */
        if ((state && may_change(state) && !(state->flags & FILE_NO_LINK)) || path_within(next, "/proc") ||
            path_within(next, "/dev") || (is_dots && access(real, F_OK) < 0))
            return false;
        free(real);
        real = resolve_path(next);
        if (!real)
            return false;
    }
    AUTO_FREE char *head = path_from(real, "HEAD");
    return !may_change(state_at(image, &mounts, head)) && !may_become_pointer(state_at(image, &mounts, real));
}

/* Whether every repository that git may ever find there has hooks and settings that no sandbox chose. */
static bool stays_guarded(const struct review *review, const char *address)
{
    AUTO_FREE char *path = copy_text(git_address_path(address));
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    if (strpbrk(address, "%[") || path[0] == '~')
        return false;
    if (git_remote_is_guarded(path))
        return true;
    /* A relative path leads elsewhere from each work tree, and a sandbox can make one anywhere. */
    return path[0] == '/' && review->image->files.size && is_out_of_reach(review->image, path);
}

/* The folder or file that a local address names now. */
static char *path_of_address(const struct review *review, const char *address)
{
    const char *config = review->change->path;
    AUTO_FREE char *above = format_text("%.*s/..", (int)(strrchr(config, '/') - config), config);
    return path_from(review->tree ?: above, git_address_path(address));
}

static bool was_known(const struct review *review, const char *address)
{
    AUTO_FREE char *identity = git_address_identity(address);
    return strings_have(&review->addresses, identity);
}

static char *with_git_folder(const char *address)
{
    size_t length = strlen(address);
    while (length > 0 && address[length - 1] == '/')
        length--;
    return format_text("%.*s/.git", (int)length, address);
}

static int refuse_local(const struct review *review, const char *key, const char *address)
{
    AUTO_FREE char *better = with_git_folder(address);
    return fail(review->error, EACCES, "%.60s leads to a folder whose hooks are not guarded; give %s", key,
                strlen(better) <= 65 && stays_guarded(review, better) ? better : "a path that ends in .git");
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
    if (stays_guarded(review, address))
        return 0;
    /* Test suites and package managers make all kinds of repositories in temp folders and caches. */
    return review->tree || unasked || path_within(review->change->path, review->change->workspace)
               ? refuse_local(review, key, address)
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

static int check_additions(const struct review *review)
{
    /* Each file is judged alone, so what one says of a remote must not be finished in another. */
    bool is_second_file = git_matches("*/config.worktree", review->change->path);
    vector_foreach (setting, review->after) {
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
            name && git_matches(URLS, setting->key) ? git_address_path(setting->value ?: "") : NULL;
        if ((name && is_too_long(name)) || (path && is_too_long(path)))
            return fail(review->error, EACCES, "the name or the path in %.100s is too long", setting->key);
        if (widens && review->tree)
            return fail(review->error, EACCES, "%.100s would change what your next push sends, or where",
                        setting->key);
    }
    return 0;
}

static bool is_push_off(const git_settings *settings, const struct git_setting *route)
{
    /* Git rewrites no pushurl. */
    return route->key[0] != GOES_BY_ITSELF && !git_matches("*.pushurl", route->key) &&
           git_address_path(route->value) &&
           git_settings_have(settings, &(struct git_setting){PUSH_OFF, route->value});
}

/* Git renames a remote before the branches that name it, and takes a name with no remote for a path. */
static bool is_name_of_no_remote(const struct review *review, const struct git_setting *route)
{
    return git_matches(CHOICES, route->key + 1) &&
           (strings_have(&review->names, route->value) || strcmp(route->value, "origin") == 0 ||
            (!review->tree && !strpbrk(route->value, "/:")));
}

static int check_route(const struct review *review, const struct git_setting *route)
{
    bool was_off = is_push_off(review->before, route);
    if (is_push_off(review->after, route) &&
        (was_off || !review->tree || is_name_of_no_remote(review, route)))
        return 0;
    if (!was_off && git_settings_have(&review->old_routes, route))
        return 0;
    /* The user chose to fetch from there, and not to have it done for them. */
    struct review strict = *review;
    if (route->key[0] == GOES_BY_ITSELF || was_off)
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
    AUTO_FREE char *folder = format_text("%.*s", (int)(strrchr(config, '/') - config), config);
    AUTO_FREE char *identity = identity_at_start ? git_folder_identity(folder) : NULL;
    return identity && strcmp(identity, identity_at_start) != 0;
}

static int review_start(struct review *review, const struct change *change, const git_settings *before,
                        const git_settings *after, struct error *error)
{
    static const struct image NO_IMAGE;
    if (after->count > SETTINGS_MAX)
        return fail(error, EACCES, "it has more than %d settings", SETTINGS_MAX);
    const struct image *image = change->image ?: &NO_IMAGE;
    AUTO_FREE char *section = git_start_section(change->path);
    *review = (struct review){
        .change = change,
        .image = image,
        .before = before,
        .after = after,
        .fetches_all = gates_switch(&image->gates, section, START_FETCHES_ALL),
        .error = error,
    };
    if (!was_made_again(change->path, gates_value(&image->gates, section, START_FOLDER))) {
        review->tree = gates_value(&image->gates, section, START_TREE);
        review->names = gates_values(&image->gates, section, START_REMOTE);
        review->addresses = gates_values(&image->gates, section, START_ADDRESS);
    }
    list_routes(review, before, &review->old_routes);
    list_routes(review, after, &review->routes);
    return 0;
}

int vet_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                    struct error *error)
{
    CLEANUP(review_clear) struct review review = {0};
    int result = review_start(&review, change, before, after, error) ?: check_additions(&review);
    vector_foreach (route, &review.routes)
        result = result ?: check_route(&review, route);
    return result;
}

/* Their addresses count from that of the clone, which must then stay as it is. */
static bool has_relative_submodules(const char *tree)
{
    AUTO_FREE char *path = path_from(tree, ".gitmodules");
    AUTO_BUFFER struct buffer text = {0};
    return read_regular_file(path, VETTED_BYTES_MAX, &text) == 0 && text.length > 0 &&
           strstr(text.data, "./");
}

static void amend_route(const struct review *review, const struct git_setting *route,
                        struct remote_amendments *amendments)
{
    const char *address = route->value;
    AUTO_FREE char *path = path_of_address(review, address);
    AUTO_FREE char *git = path_from(path, ".git");
    AUTO_FREE char *real = realpath(path, NULL);
    bool is_work_tree = access(git, F_OK) == 0;
    bool is_name = is_name_of_no_remote(review, route);
    const char *spellings[] = {address, real};
    bool may_differ = real && !is_name && (review->tree || !has_relative_submodules(path));
    for (size_t index = 0; may_differ && index < COUNT_OF(spellings); index++) {
        AUTO_FREE char *other =
            is_work_tree ? with_git_folder(spellings[index]) : copy_text(spellings[index]);
        if (stays_guarded(review, other)) {
            vector_push(&amendments->urls, (struct git_setting){copy_text(address), TAKE(other, NULL)});
            return;
        }
    }
    /* `git clone` records the work tree or the bundle that it was given. */
    struct stat status;
    if (is_name || (!review->tree && (is_work_tree || (stat(path, &status) == 0 && S_ISREG(status.st_mode)))))
        add_once(&amendments->push_off, address);
}

void amend_git_remotes(const struct change *change, const git_settings *before, const git_settings *after,
                       struct remote_amendments *amendments)
{
    struct error ignored;
    CLEANUP(review_clear) struct review review = {0};
    review_start(&review, change, before, after, &ignored);
    vector_foreach (route, &review.routes)
        /* The second time round, on BPF-LSM, the new content has the amendments. */
        if (is_push_off(before, route) || is_push_off(after, route))
            add_once(&amendments->push_off, route->value);
        else if (git_address_path(route->value) && check_route(&review, route) < 0)
            amend_route(&review, route, amendments);
}

void remote_amendments_clear(struct remote_amendments *amendments)
{
    git_settings_clear(&amendments->urls);
    strings_clear(&amendments->push_off);
}
