/* Reads each tool's files, and decides what the sandbox gets in their place and which hosts they open. */
#include "lib/base/escape.h"
#include "lib/compiled_policy/hosts.h"
#include "lib/policy/registries/filter.h"
#include "lib/policy/registries/registries.h"

#define HOSTS_IN_A_FILE_MAX 64

/* The work on one tool. */
struct copying {
    struct loader *loader;
    struct policy *policy;
    const struct tool *tool;
    strings *told;
    struct rc_node *merged; /* what the copy will hold */
    char *whole;            /* a file that the tool gets as it is, in the place of the copy */
};

/* The work on one of its files. */
struct source {
    const char *path;
    bool is_system;
    bool is_moved;
    bool is_exposed;
    bool is_in_workspace;
    bool is_trusted; /* no sandbox can have written it */
    struct buffer text;
    struct filter filter;
};

static bool has_profile(const struct copying *copying)
{
    return strings_have(&copying->policy->profiles, copying->tool->profile);
}

static char *expose_flag(const char *path)
{
    AUTO_FREE char *pattern = pattern_of_path(path);
    struct buffer flag = {0};
    buffer_add_text(&flag, "--expose ");
    buffer_add_quoted(&flag, pattern);
    return flag.data;
}

/* Takes `cause`. With the profile the public registry is open, so this is said at every start. */
static void tell_not_applied(struct copying *copying, char *cause, const char *advice)
{
    vector_push(has_profile(copying) ? &copying->policy->notices : copying->told,
                format_text("%s, so its settings do not apply inside and the public registry may be used; %s",
                            cause, advice));
    free(cause);
}

/* `by_profile` picks the rules of built-in profiles, or else those of the user. */
static bool is_listed(const struct policy *policy, const char *name, const char *target, bool by_profile)
{
    vector_foreach (rule, &policy->rules)
        if (rule->kind == NETWORK_ALLOW &&
            (by_profile ? text_after(rule->origin, "builtin:") != NULL : rule->layer != LAYER_BUILTIN) &&
            words_have(WORDS(name, target), rule->text))
            return true;
    return false;
}

static void tell_withheld(struct copying *copying, const struct source *source, const struct host_rule *host,
                          const char *target)
{
    /* A token for the public registry serves to publish. */
    if (source->is_exposed || is_listed(copying->policy, host->name.text, target, true) ||
        !(has_profile(copying) || is_listed(copying->policy, host->name.text, target, false)))
        return;
    AUTO_FREE char *file = NULL, *place = NULL;
    vector_foreach (secret, &source->filter.secrets)
        if (!place && (!secret->host || strcasecmp(secret->host, host->name.text) == 0))
            place = format_text("%s:%u", source->path, secret->line);
    AUTO_BUFFER struct buffer logins = {0};
    if (!place && copying->tool->logins &&
        expand_value(&copying->loader->places, copying->tool->logins, &file, NO_ERROR) == 0 &&
        read_regular_file(file, RC_BYTES_MAX, &logins) == 0 && strcasestr(logins.data, host->name.text) &&
        !rules_reach(copying->policy, FILES_EXPOSE, LAYER_BUILTIN, file))
        place = copy_text(file);
    if (!place)
        return;
    AUTO_FREE char *flag = expose_flag(file ?: source->path);
    vector_push(copying->told,
                format_text("the secret in %s stays outside, so %s may refuse requests; %s lets it in", place,
                            host->name.text, flag));
}

/* A registry on this machine is usual. One at a link-local address would be a cloud's metadata service. */
static bool parse_registry(const char *url, struct host_rule *host)
{
    if ((strncasecmp(url, "https://", strlen("https://")) != 0 &&
         strncasecmp(url, "http://", strlen("http://")) != 0) ||
        host_target_parse(url, 0, host, NO_ERROR) < 0 || host->channels != CHANNEL_TCP)
        return false;
    return host->form != HOST_BLOCK || !host_address_is_special(&host->address) ||
           text_after(host->name.text, "127.") || strcmp(host->name.text, "::1") == 0;
}

static void use_findings(struct copying *copying, const struct source *source)
{
    struct policy *policy = copying->policy;
    AUTO_STRINGS strings hosts = {0};
    vector_foreach (finding, &source->filter.findings) {
        AUTO_FREE char *origin = format_text("%s:%u", source->path, finding->node->line);
        struct host_rule host;
        char target[HOST_TEXT_MAX];
        struct stat status;
        if (finding->meaning == PROXY && !strings_have(&policy->proxies, finding->text)) {
            vector_push(&policy->proxies, copy_text(finding->text));
        } else if (finding->meaning == CERTIFICATES) {
            rc_set_text(finding->node, (source->is_trusted ? open_certificates : copy_certificates)(
                                           policy, finding->text, origin));
        } else if (finding->meaning == TRUST_STORE && source->is_trusted &&
                   stat(finding->text, &status) == 0 && S_ISREG(status.st_mode) &&
                   !may_be_written_inside(policy, finding->text)) {
            AUTO_FREE char *real = resolve_path(finding->text);
            add_registry_rule(policy, FILES_READ, real, NULL, origin);
        } else if (finding->meaning == REGISTRY && parse_registry(finding->text, &host)) {
            host_target_to_text(host.name.text, host.first_port, CHANNEL_TCP, target);
            if (strings_have(&hosts, target) || hosts.count == HOSTS_IN_A_FILE_MAX)
                continue;
            vector_push(&hosts, copy_text(target));
            tell_withheld(copying, source, &host, target);
            if (source->is_trusted && has_profile(copying))
                add_registry_rule(policy, NETWORK_ALLOW, target, NULL, origin);
        }
    }
}

static struct rc_node *read_source_file(struct copying *copying, struct source *source)
{
    const struct rc_format *format = copying->tool->format;
    int result = read_regular_file(source->path, RC_BYTES_MAX, &source->text);
    unsigned line = 0;
    struct rc_node *root =
        result < 0 ? NULL : rc_parse(format, (struct blob){source->text.data, source->text.length}, &line);
    if (root || source->is_exposed)
        return root;
    AUTO_FREE char *flag = expose_flag(source->path), *advice = format_text("correct it, or add %s", flag);
    if (result < 0)
        tell_not_applied(copying,
                         format_text("%s cannot be read (%s)", source->path,
                                     result == -EINVAL ? "it is not a regular file" : strerror(-result)),
                         "correct that");
    else
        tell_not_applied(
            copying, format_text("%s:%u is not understood as %s", source->path, line, format->name), advice);
    return NULL;
}

/* It looks at all of a file, since a comment may hold an old token. */
static bool text_has_secret(const char *text)
{
    for (const char *const *word = WORDS("token", "passw", "secret", "_auth", "credential"); *word; word++)
        if (strcasestr(text, *word))
            return true;
    AUTO_FREE char *plain = without_url_secrets(text);
    return strcmp(plain, text) != 0 || holds_secret(text);
}

static bool may_be_shown(const struct source *source)
{
    return !source->filter.first_change && !text_has_secret(source->text.data);
}

/* Cargo joins the lists of all the files that it reads. */
static void remove_lists(struct rc_node *map)
{
    for (size_t index = map->children.count; index-- > 0;) {
        if (map->children.items[index]->type == RC_LIST)
            rc_remove(map, index);
        else
            remove_lists(map->children.items[index]);
    }
}

static void give_whole(struct copying *copying, const char *path)
{
    free(TAKE(copying->whole, copy_text(path)));
}

/* Says what the sandbox sees of the original. True if the copy must make up for it. */
static bool settle_original(struct copying *copying, const struct source *source, struct rc_node *root)
{
    struct policy *policy = copying->policy;
    const struct tool *tool = copying->tool;
    bool is_found = tool->habits & FINDS_ORIGINAL && !source->is_moved;
    is_found |= source->is_system;
    bool is_public = source->is_system && rules_cover(policy, FILES_READ, LAYER_BUILTIN, source->path);
    bool is_open = source->is_exposed ||
                   (root && is_found && (is_public ? !source->filter.secrets.count : may_be_shown(source)));
    if (is_open && !source->is_exposed && !is_public)
        add_registry_rule(policy, FILES_READ, source->path, NULL, REGISTRIES_GROUP);
    else if (!is_open &&
             (source->filter.secrets.count || ((is_found || !root) && !source->is_in_workspace)) &&
             !rules_cover(policy, FILES_DENY, LAYER_BUILTIN, source->path))
        add_registry_rule(policy, FILES_SECRET, source->path, "whatever git holds", REGISTRIES_GROUP);
    if (source->is_system && !is_open && tool->system_pointer)
        add_registry_rule(policy, ENV_SET, tool->system_pointer, "/dev/null", REGISTRIES_GROUP);

    if (!is_open || source->is_system)
        return !is_open || tool->habits & REPLACES_SYSTEM;
    if (root && tool->habits & SEARCHES_UPWARDS && path_within(policy->workspace, source->filter.folder)) {
        remove_lists(root);
        return true;
    }
    if (source->is_exposed && (!is_found || tool->habits & SEARCHES_UPWARDS))
        give_whole(copying, source->path);
    return tool->habits & SEARCHES_UPWARDS && !source->is_exposed;
}

static void use_source(struct copying *copying, struct source *source)
{
    const struct tool *tool = copying->tool;
    AUTO_RC struct rc_node *root = read_source_file(copying, source);
    if (root)
        filter_settings(&source->filter, root);
    use_findings(copying, source);
    if (source->filter.inclusion && !source->is_exposed)
        tell_not_applied(copying,
                         format_text("%s:%u includes another file", source->path, source->filter.inclusion),
                         "move them into this one");
    if (!settle_original(copying, source, root) || !root || !root->children.count)
        return;
    if (tool->copy) {
        rc_merge(tool->format, copying->merged, root);
        return;
    }
    AUTO_FREE char *flag = expose_flag(source->path), *advice = format_text("add %s", flag);
    tell_not_applied(copying,
                     format_text("%s:%u may hold a secret, and its tool cannot be led to a copy",
                                 source->path, source->filter.first_change ?: 1),
                     advice);
}

static void use_file(struct copying *copying, struct source source)
{
    struct policy *policy = copying->policy;
    const struct tool *tool = copying->tool;
    struct stat status;
    bool is_missing = lstat(source.path, &status) < 0;
    /* A home that the user cannot enter holds no settings of theirs. */
    if (is_missing && (errno != EACCES || source.is_system || access(policy->home, X_OK) < 0))
        return;
    AUTO_FREE char *real = resolve_path(source.path), *folder = path_folder(source.path);
    source.is_in_workspace = path_within(real, policy->workspace);
    if (strcmp(real, "/dev/null") == 0 || (source.is_moved && source.is_in_workspace)) {
        if (!source.is_system)
            give_whole(copying, source.path);
        return;
    }
    source.is_exposed = rules_reach(policy, FILES_EXPOSE, LAYER_BUILTIN, source.path);
    if (!tool->format) {
        if (source.is_exposed)
            give_whole(copying, source.path);
        return;
    }
    if (rules_reach(policy, FILES_DENY, LAYER_SYSTEM, source.path)) {
        tell_not_applied(copying, format_text("the policy denies %s", source.path),
                         "`agentguard check` names the rule");
        return;
    }
    if (tool->habits & SEARCHES_UPWARDS && *folder)
        free(TAKE(folder, path_folder(folder)));
    source.is_trusted = !may_be_written_inside(policy, source.path);
    source.filter = (struct filter){tool, *folder ? folder : "/", policy->home,
                                    .request = source.is_trusted ? copying->loader->request : NULL};
    use_source(copying, &source);
    filter_clear(&source.filter);
    buffer_free(&source.text);
}

static void use_files(struct copying *copying, const char *const *names, bool is_system)
{
    for (; names && *names; names++) {
        AUTO_FREE char *pattern = NULL, *path = NULL;
        if (expand_pattern(&copying->loader->places, *names, &pattern, NO_ERROR) == 0 &&
            (path = path_of_pattern(pattern)))
            use_file(copying, (struct source){path, .is_system = is_system});
    }
}

/* Installations are readable, with the settings that lie in them. */
static void hide_installed_secrets(struct copying *copying)
{
    struct policy *policy = copying->policy;
    AUTO_FREE char *home = pattern_of_path(policy->home);
    AUTO_STRINGS strings paths = glob_paths("%s/%s", home, copying->tool->installed);
    vector_foreach (path, &paths) {
        AUTO_BUFFER struct buffer text = {0};
        if (rules_reach(policy, FILES_EXPOSE, LAYER_BUILTIN, *path) ||
            rules_cover(policy, FILES_SECRET, LAYER_BUILTIN, *path) ||
            read_regular_file(*path, RC_BYTES_MAX, &text) < 0 || !text_has_secret(text.data ?: ""))
            continue;
        add_registry_rule(policy, FILES_SECRET, *path, "whatever git holds", REGISTRIES_GROUP);
        AUTO_FREE char *flag = expose_flag(*path);
        vector_push(
            copying->told,
            format_text("%s may hold a secret, so it looks absent inside; %s lets it in", *path, flag));
    }
}

/* Maven has no variable for it but the one for all of its options. */
static char *named_in_options(const char *options)
{
    AUTO_STRINGS strings words = split_words(options);
    for (size_t index = 0; index < words.count; index++) {
        const char *joined = text_after(words.items[index], "--settings=");
        if (joined || (words_have(WORDS("-s", "--settings"), words.items[index]) && index + 1 < words.count))
            return copy_text(joined ?: words.items[index + 1]);
    }
    return NULL;
}

static char *moved_file(const struct copying *copying)
{
    const struct policy_request *request = copying->loader->request;
    for (const char *const *name = copying->tool->moved_by; name && *name; name++) {
        const char *value = request_variable(request, *name);
        AUTO_FREE char *named = !value                   ? NULL
                                : strstr(*name, "_ARGS") ? named_in_options(value)
                                                         : copy_text(value);
        if (!named)
            continue;
        if (strcmp(named, "off") == 0)
            return copy_text("/dev/null");
        const char *in_home = text_after(named, "~/");
        AUTO_FREE char *path = path_from(in_home ? copying->policy->home : request->directory ?: request->workspace,
                                         in_home ?: named);
        return strstr(path, "./") || strstr(path, "//") ? resolve_path(path) : TAKE(path, NULL);
    }
    return NULL;
}

/* What a profile puts there is the base for the user's settings. */
static struct own_file *own_file_at(const struct policy *policy, const char *path)
{
    vector_foreach (file, &policy->own_files)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

static void write_copy(struct copying *copying)
{
    struct policy *policy = copying->policy;
    const struct tool *tool = copying->tool;
    AUTO_FREE char *path = path_from(policy->cache, tool->copy);
    if (tool->pointer)
        add_registry_rule(policy, ENV_SET, tool->pointer, copying->whole ?: path, REGISTRIES_GROUP);
    if (copying->whole && copying->merged->children.count && !(tool->habits & REPLACES_SYSTEM))
        tell_not_applied(copying,
                         format_text("another file of the tool that gets %s whole is closed", copying->whole),
                         "expose that one too");
    if (copying->whole) {
        if (!tool->pointer)
            vector_push(&policy->own_links, (struct own_file){TAKE(path, NULL), copy_text(copying->whole)});
        return;
    }

    struct own_file *given = own_file_at(policy, path);
    if (!copying->merged->children.count) {
        if (!given && lstat(path, &(struct stat){0}) == 0)
            vector_push(&policy->own_files, (struct own_file){.path = TAKE(path, NULL)});
        return;
    }
    AUTO_FREE char *start = given ? TAKE(given->text, NULL) : NULL;
    AUTO_RC struct rc_node *all =
        rc_parse(tool->format, (struct blob){start, start ? strlen(start) : 0}, &(unsigned){0}) ?: rc_new();
    rc_merge(tool->format, all, copying->merged);
    if (given)
        given->text = rc_to_text(tool->format, all);
    else
        vector_push(&policy->own_files, (struct own_file){TAKE(path, NULL), rc_to_text(tool->format, all)});
}

/* Gradle's mirrors are set by scripts, from which no secret can be taken with certainty. */
static void link_gradle_scripts(struct copying *copying)
{
    struct policy *policy = copying->policy;
    AUTO_FREE char *home = NULL, *pattern = NULL, *inside = path_from(policy->cache, "gradle");
    expand_value(&copying->loader->places, "${GRADLE_USER_HOME:-~/.gradle}", &home, NO_ERROR);
    pattern = pattern_of_path(inside);
    AUTO_STRINGS strings earlier = glob_paths("%s/init.d/agentguard-*", pattern);
    vector_foreach (link, &earlier)
        vector_push(&policy->own_files, (struct own_file){.path = copy_text(*link)});
    free(TAKE(pattern, pattern_of_path(home)));
    AUTO_STRINGS strings scripts = glob_paths("%s/{init,init.d/*}.gradle{,.kts}", pattern);
    vector_foreach (script, &scripts) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_FREE char *flag = expose_flag(*script), *advice = format_text("add %s", flag);
        if (rules_reach(policy, FILES_EXPOSE, LAYER_BUILTIN, *script))
            vector_push(&policy->own_links,
                        (struct own_file){format_text("%s/init.d/agentguard-%s", inside, basename(*script)),
                                          copy_text(*script)});
        else if (read_regular_file(*script, RC_BYTES_MAX, &text) < 0 || strcasestr(text.data, "repositor"))
            tell_not_applied(copying, format_text("%s is a script, which may hold a secret", *script),
                             advice);
    }
}

void copy_settings(struct loader *loader, strings *told)
{
    for (const struct tool *tool = TOOLS; tool->profile; tool++) {
        struct copying copying = {loader, loader->policy, tool, told, .merged = rc_new()};
        AUTO_FREE char *moved = moved_file(&copying);
        use_files(&copying, tool->system_files, true);
        if (!moved || (tool->habits & NEEDS_MOVED && access(moved, F_OK) < 0))
            use_files(&copying, tool->user_files, false);
        if (moved)
            use_file(&copying, (struct source){moved, .is_moved = true});
        if (tool->installed)
            hide_installed_secrets(&copying);
        if (tool->copy)
            write_copy(&copying);
        if (tool->format == &PROPERTIES_FORMAT)
            link_gradle_scripts(&copying);
        rc_free(&copying.merged);
        free(copying.whole);
    }
}
