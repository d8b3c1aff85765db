/*
 * Opens the certificates that a variable or a setting names. A file is judged by its content, so a name alone
 * opens nothing. One that also has a key, or lies among credentials, stays closed, and its certificates are
 * copied.
 */
#include "lib/base/sha256.h"
#include "lib/policy/registries/registries.h"

#define BUNDLE_BYTES_MAX (8 << 20)
#define FOLDER_NAMES_MAX 1024
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/= \t\r\n"

struct bundle {
    char *path;
    char *certificates;
    bool must_stay_closed;
};

typedef VECTOR(struct bundle) bundles;

static void bundles_clear(bundles *found)
{
    vector_foreach (bundle, found) {
        free(bundle->path);
        free(bundle->certificates);
    }
    free(found->items);
}

/* Adds the block that starts `text`, if it is a public one. */
static bool add_block(struct buffer *out, const char *text)
{
    for (const char *const *kind = WORDS("CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CRL"); *kind; kind++) {
        AUTO_FREE char *begin = format_text("-----BEGIN %s-----", *kind),
                       *end = format_text("-----END %s-----", *kind);
        const char *body = text_after(text, begin),
                   *after = body ? text_after(body + strspn(body, BASE64), end) : NULL;
        if (after) {
            buffer_format(out, "%.*s\n", (int)(after - text), text);
            return true;
        }
    }
    return false;
}

static void read_bundle(const struct policy *policy, const char *path, bundles *found)
{
    AUTO_BUFFER struct buffer content = {0}, certificates = {0};
    if (rules_reach(policy, FILES_DENY, LAYER_SYSTEM, path) ||
        read_regular_file(path, BUNDLE_BYTES_MAX, &content) < 0)
        return;
    bool has_more = strlen(content.data) != content.length;
    for (const char *at = content.data; (at = strstr(at, "-----BEGIN ")); at++)
        has_more |= !add_block(&certificates, at);
    /* A sandbox could have put a link there, to a file that has a certificate among its secrets. */
    if (certificates.length && !has_more)
        has_more = may_be_written_inside(policy, path);
    if (certificates.length)
        vector_push(found, (struct bundle){copy_text(path), TAKE(certificates.data, NULL),
                                           has_more || rules_reach(policy, FILES_DENY, LAYER_BUILTIN, path)});
}

/* The name follows from the content, so a certificate that the user has removed is not trusted inside. */
static char *copy_bundles(struct policy *policy, const bundles *found, bool is_folder)
{
    AUTO_BUFFER struct buffer all = {0};
    vector_foreach (bundle, found)
        buffer_format(&all, "%s\n%s", bundle->path, bundle->certificates);
    char *place = format_text("%s/" SETTINGS_FOLDER "/certificates/%.16s%s", policy->cache,
                              SHA256_HEX(all.data, all.length), is_folder ? "" : ".pem");
    vector_foreach (bundle, found)
        vector_push(&policy->own_files,
                    (struct own_file){is_folder ? path_from(place, basename(bundle->path)) : copy_text(place),
                                      .text = copy_text(bundle->certificates)});
    return place;
}

static void open_path(struct policy *policy, enum rule_kind kind, const char *path, const char *origin)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (real)
        add_registry_rule(policy, kind, real, NULL, origin);
    if (real && strcmp(real, path) != 0 && !strstr(path, "./") && !strstr(path, "//"))
        add_registry_rule(policy, kind, path, NULL, origin);
}

static bool is_open(const struct policy *policy, const char *path)
{
    return (path_within(path, policy->workspace) || rules_cover(policy, FILES_READ, LAYER_BUILTIN, path)) &&
           !rules_cover(policy, FILES_DENY, LAYER_BUILTIN, path);
}

static char *give_certificates(struct policy *policy, const char *path, const char *origin, bool may_open)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || (is_open(policy, real) && (strcmp(real, path) == 0 || is_open(policy, path))))
        return copy_text(path);

    CLEANUP(bundles_clear) bundles found = {0};
    struct stat status;
    bool is_folder = stat(real, &status) == 0 && S_ISDIR(status.st_mode);
    AUTO_STRINGS strings names = is_folder ? folder_names(AT_FDCWD, real) : (strings){0};
    if (names.count > FOLDER_NAMES_MAX) {
        policy_add_notice(
            policy, "%s: %s has more than %d files, so its certificates stay closed; grant it with --read",
            origin, path, FOLDER_NAMES_MAX);
        return copy_text(path);
    }
    vector_foreach (name, &names) {
        AUTO_FREE char *inner = path_from(path, *name);
        read_bundle(policy, inner, &found);
    }
    if (!is_folder)
        read_bundle(policy, path, &found);

    /* Even the names in the home are private. */
    bool copies = !may_open || path_within(policy->home, real);
    vector_foreach (bundle, &found)
        copies |= bundle->must_stay_closed;
    if (copies && found.count)
        return copy_bundles(policy, &found, is_folder);
    if (is_folder && found.count)
        open_path(policy, FILES_LIST, path, origin);
    vector_foreach (bundle, &found)
        open_path(policy, FILES_READ, bundle->path, origin);
    return copy_text(path);
}

char *open_certificates(struct policy *policy, const char *path, const char *origin)
{
    return give_certificates(policy, path, origin, true);
}

char *copy_certificates(struct policy *policy, const char *path, const char *origin)
{
    return give_certificates(policy, path, origin, false);
}
