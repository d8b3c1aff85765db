#include "lib/policy/registries/registries.h"

#include <fnmatch.h>

#include "lib/policy/registries/filter.h"

/* A snapshot has what was found under this name, and never the files, which hold secrets. */
#define RECORD_NAME "registries"
#define PROXY_KEY "proxy"
#define TOLD_BYTES_MAX (64 << 10)

#define CERTIFICATE_VARIABLES                                                                                \
    WORDS("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",    \
          "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE", "PIP_CERT",              \
          "npm_config_cafile", "NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO", "YARN_HTTPS_CA_FILE_PATH",          \
          "BUNDLE_SSL_CA_CERT", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "CODEX_CA_CERTIFICATE")

/* With `group`, only by a rule of that origin. */
static bool is_kept(const struct policy *policy, const char *name, enum layer lowest, const char *group)
{
    vector_foreach (rule, &policy->rules)
        if (rule->kind == ENV_KEEP && rule->layer >= lowest && (*rule->text == *name || *rule->text == '*') &&
            (!group || strcmp(rule->origin, group) == 0) && fnmatch(rule->text, name, 0) == 0)
            return true;
    return false;
}

/* Even `--env` does not take it back, since it holds the caller's own value. */
static void set_firmly(struct policy *policy, const char *name, const char *value)
{
    add_registry_rule(policy, ENV_SET, name, value, REGISTRIES_GROUP);
    policy->rules.items[policy->rules.count - 1].firm = true;
}

static void open_named_certificates(struct loader *loader, const char *name, const char *value)
{
    AUTO_FREE char *paths = copy_text(value), *origin = format_text("$%s", name);
    AUTO_BUFFER struct buffer inside = {0};
    for (char *rest = paths, *path; (path = strsep(&rest, strstr(name, "_DIR") ? ":" : ""));) {
        AUTO_FREE char *opened =
            *path == '/' ? open_certificates(loader->policy, path, origin) : copy_text(path);
        buffer_format(&inside, "%s%s", opened, rest ? ":" : "");
    }
    if (inside.data && strcmp(inside.data, value) != 0)
        set_firmly(loader->policy, name, inside.data);
}

/*
 * A registry's variable loses its password, unless the user keeps it by name. HTTPS_PROXY and its kin are not
 * among these: without the proxy's password, the agent could not reach its model.
 */
static void filter_variables(struct loader *loader, strings *told)
{
    struct policy *policy = loader->policy;
    vector_foreach (variable, &loader->request->environment) {
        const char *equals = strchr(*variable, '='), *value = equals ? equals + 1 : "";
        if (!strpbrk(value, "/@"))
            continue;
        AUTO_FREE char *name = copy_start(*variable, equals - *variable);
        bool is_proxy = fnmatch("!(*no)_proxy", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
        AUTO_FREE char *plain = (is_proxy ? without_proxy_secrets : without_url_secrets)(value);
        if (words_have(CERTIFICATE_VARIABLES, name) && is_kept(policy, name, LAYER_BUILTIN, NULL)) {
            open_named_certificates(loader, name, value);
        } else if (strcmp(plain, value) != 0 && is_kept(policy, name, LAYER_BUILTIN, REGISTRIES_GROUP) &&
                   !is_kept(policy, name, LAYER_SYSTEM, NULL)) {
            add_registry_rule(policy, ENV_SET, name, plain, REGISTRIES_GROUP);
            vector_push(told, format_text("the secret in $%s stays outside, so %.200s may refuse requests; "
                                          "--env %s lets it in",
                                          name, plain, name));
        }
        if (is_proxy && is_kept(policy, name, LAYER_BUILTIN, REGISTRIES_GROUP))
            vector_push(&policy->proxies, copy_text(plain));
    }
}

/* Builds are given their repositories' passwords among these. */
static void filter_java_options(struct loader *loader, const char *name, strings *told)
{
    const char *value = request_variable(loader->request, name);
    if (!value || !is_kept(loader->policy, name, LAYER_BUILTIN, NULL) ||
        is_kept(loader->policy, name, LAYER_SYSTEM, NULL))
        return;
    AUTO_BUFFER struct buffer kept = {0};
    buffer_cut(&kept, 0);
    bool had_secret = false;
    for (const char *at = value; *(at += strspn(at, " \t\r\n"));) {
        const char *start = at;
        for (char quote = 0; *at && (quote || !isspace((unsigned char)*at)); at++)
            if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = (char)(quote ? 0 : *at);
        AUTO_FREE char *option = copy_start(start, at - start), *plain = without_url_secrets(option);
        bool is_default = fnmatch("-D*StorePassword=changeit", option, 0) == 0;
        if (!is_default && (holds_secret(option) || strcmp(plain, option) != 0))
            had_secret = true;
        else
            buffer_format(&kept, "%s%s", kept.length ? " " : "", option);
    }
    if (!had_secret)
        return;
    add_registry_rule(loader->policy, ENV_SET, name, kept.data, REGISTRIES_GROUP);
    vector_push(told, format_text("an option in $%s holds a secret and stays outside; --env %s lets it in",
                                  name, name));
}

/* What the variable will hold so far, or NULL. */
static const char *value_inside(const struct loader *loader, const char *name)
{
    const char *value = NULL;
    vector_foreach (rule, &loader->policy->rules)
        if (rule->kind == ENV_SET && strcmp(rule->text, name) == 0)
            value = rule->detail;
    return value && !is_kept(loader->policy, name, LAYER_SYSTEM, NULL) ? value
           : is_kept(loader->policy, name, LAYER_BUILTIN, NULL) ? request_variable(loader->request, name)
                                                                : NULL;
}

static void put_before(struct loader *loader, const char *name, const char *first, const char *separator,
                       const char *usual)
{
    const char *rest = value_inside(loader, name) ?: usual;
    AUTO_FREE char *value = format_text("%s%s%s", first, rest ? separator : "", rest ?: "");
    set_firmly(loader->policy, name, value);
}

static bool has_copy(const struct policy *policy, const char *folder)
{
    vector_foreach (file, &policy->own_files)
        if (file->text && path_within(file->path, folder))
            return true;
    return false;
}

static bool cache_can_be_written(const struct policy *policy)
{
    AUTO_FREE char *folder = copy_text(policy->cache);
    while (access(*folder ? folder : "/", W_OK | X_OK) < 0) {
        if (errno != ENOENT || !*folder)
            return false;
        *strrchr(folder, '/') = '\0';
    }
    return true;
}

/* Unless the policy keeps all of it, the caller's MAVEN_OPTS gives only these. NULL if it has none. */
static char *harmless_maven_options(const struct loader *loader)
{
    AUTO_STRINGS strings words = split_words(request_variable(loader->request, "MAVEN_OPTS") ?: "");
    struct buffer kept = {0};
    vector_foreach (word, &words) {
        const char *const *form =
            WORDS("-Xm[sx]*", "-Xss*", "-XX:[+-]*", "--add-*=*", "-Dfile.encoding=*", "-Dhttp*.proxyHost=*",
                  "-Dhttp*.proxyPort=*", "-Dhttp*.nonProxyHosts=*");
        while (*form && fnmatch(*form, *word, 0) != 0)
            form++;
        if (*form)
            buffer_format(&kept, "%s%s", kept.length ? " " : "", *word);
    }
    return kept.data;
}

/* Maven, uv and yarn have no variable that names the user's file and nothing else. */
static void lead_to_copies(struct loader *loader)
{
    struct policy *policy = loader->policy;
    AUTO_FREE char *settings = path_from(policy->cache, SETTINGS_FOLDER), *xdg = path_from(settings, "xdg");
    if (!cache_can_be_written(policy)) {
        if (has_copy(policy, settings))
            policy_add_notice(
                policy,
                "%s cannot be written, so package managers' settings do not apply inside and public "
                "registries may be used",
                policy->cache);
        return;
    }
    if (has_copy(policy, xdg))
        put_before(loader, "XDG_CONFIG_DIRS", xdg, ":", "/etc/xdg");

    /* Maven's script splits its options at spaces, and would take a quote as part of the path. */
    AUTO_FREE char *maven_home = format_text("-Duser.home=%s/m2", policy->cache);
    AUTO_FREE char *maven_options = harmless_maven_options(loader);
    if (!strpbrk(maven_home, " \t\n"))
        put_before(loader, "MAVEN_OPTS", maven_home, " ", maven_options);
    else if (strings_have(&policy->profiles, "java"))
        policy_add_notice(policy,
                          "Maven cannot be led to %s, which has a space; give it -s %s/m2/.m2/settings.xml",
                          policy->cache, policy->cache);

    char *preload = path_from(settings, "preload.cjs");
    AUTO_BUFFER struct buffer option = {0};
    buffer_add_text(&option, "--require ");
    (strpbrk(preload, " \"\\") ? rc_add_quoted : buffer_add_text)(&option, preload);
    put_before(loader, "NODE_OPTIONS", option.data, " ", NULL);
    vector_push(&policy->own_files, (struct own_file){preload, .text = copy_text(NODE_PRELOAD)});
}

/* A run says each once in a workspace. `check` and the like, which have no command, always do. */
static void tell_once(struct loader *loader, const strings *notices)
{
    struct policy *policy = loader->policy;
    AUTO_FREE char *path = path_from(policy->cache, SETTINGS_FOLDER "/told");
    AUTO_BUFFER struct buffer told = {0};
    buffer_cut(&told, 0);
    if (notices->count && loader->request->command && read_regular_file(path, TOLD_BYTES_MAX, &told) < 0)
        buffer_cut(&told, 0);
    size_t known = told.length;
    vector_foreach (notice, notices) {
        if (strstr(told.data, *notice))
            continue;
        buffer_format(&told, "%s\n", *notice);
        vector_push(&policy->notices, copy_text(*notice));
    }
    if (told.length > known)
        vector_push(&policy->own_files, (struct own_file){TAKE(path, NULL), .text = TAKE(told.data, NULL)});
}

static void add_fields(struct buffer *record, const char *const fields[])
{
    for (; *fields; fields++)
        buffer_add(record, *fields, strlen(*fields) + 1);
}

static void record_findings(struct loader *loader, size_t first_rule, size_t first_proxy)
{
    const struct policy *policy = loader->policy;
    AUTO_BUFFER struct buffer record = {0};
    buffer_cut(&record, 0);
    for (const struct rule *rule = policy->rules.items + first_rule;
         rule < policy->rules.items + policy->rules.count; rule++)
        add_fields(&record, WORDS(rule_key(rule->kind), rule->text, rule->detail ?: "", rule->origin,
                                  rule->firm ? "firm" : ""));
    for (size_t index = first_proxy; index < policy->proxies.count; index++)
        add_fields(&record, WORDS(PROXY_KEY, policy->proxies.items[index], "", "", ""));
    snapshot_add(loader->snapshot,
                 &(struct policy_file){LAYER_BUILTIN, .path = RECORD_NAME, .real_path = RECORD_NAME,
                                       .content = {record.data, record.length}});
}

static void replay_findings(struct loader *loader)
{
    struct policy_file file;
    if (!snapshot_find(loader->snapshot, LAYER_BUILTIN, "", RECORD_NAME, &file))
        return;
    AUTO_STRINGS strings fields = {0};
    for (const char *at = file.content.data, *end = at + file.content.size; at < end;
         at += strnlen(at, end - at) + 1)
        vector_push(&fields, copy_start(at, end - at));
    enum {
        KEY,
        TEXT,
        DETAIL,
        ORIGIN,
        FIRM,
        FIELDS
    };
    for (size_t index = 0; index + FIELDS <= fields.count; index += FIELDS) {
        char **field = fields.items + index;
        if (strcmp(field[KEY], PROXY_KEY) == 0)
            vector_push(&loader->policy->proxies, copy_text(field[TEXT]));
        for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++)
            if (strcmp(rule_key(kind), field[KEY]) == 0)
                policy_add_rule(
                    loader->policy,
                    (struct rule){kind, .text = copy_text(field[TEXT]),
                                  .detail = *field[DETAIL] || kind == ENV_SET ? field[DETAIL] : NULL,
                                  .origin = field[ORIGIN], .firm = *field[FIRM]});
    }
}

void imply_registries(struct loader *loader)
{
    if (loader->replaying) {
        replay_findings(loader);
        return;
    }
    size_t first_rule = loader->policy->rules.count, first_proxy = loader->policy->proxies.count;
    AUTO_STRINGS strings told = {0};
    copy_settings(loader, &told);
    filter_variables(loader, &told);
    filter_java_options(loader, "JAVA_OPTS", &told);
    filter_java_options(loader, "GRADLE_OPTS", &told);
    lead_to_copies(loader);
    tell_once(loader, &told);
    record_findings(loader, first_rule, first_proxy);
}
