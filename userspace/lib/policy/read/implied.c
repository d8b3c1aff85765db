/* Rules that no policy states: they follow from the other rules, and from how the command was started. */
#include "lib/compiled_policy/undo_settings.h"
#include "lib/policy/registries/registries.h"

void add_path_rule(struct loader *loader, enum rule_kind kind, const char *path, const char *origin)
{
    policy_add_rule(loader->policy, (struct rule){kind, .text = pattern_of_path(path), .origin = origin});
}

static void imply_stream_rules(struct loader *loader)
{
    const struct stream *streams = loader->request->streams;
    for (const struct stream *stream = streams; stream < streams + STANDARD_STREAMS; stream++) {
        if (!stream->path || stream->path[0] != '/')
            continue;
        if (stream->terminal)
            add_path_rule(loader, FILES_DEVICE, stream->path, "builtin:terminal");
        else if (stream == streams && stream->readable)
            add_path_rule(loader, FILES_READ, stream->path, "builtin:streams");
        else if (stream != streams && stream->writable)
            add_path_rule(loader, FILES_OUTPUT, stream->path, "builtin:streams");
    }
    /* Through it, the command could draw over the panel, or take its keys. */
    if (loader->request->outer_terminal)
        add_own_rule(loader, FILES_DENY, loader->request->outer_terminal);
}

/* glibc gives a look-up ten seconds, and a person may need minutes. */
static void imply_lookup_timeout(struct loader *loader)
{
    bool asks = false;
    vector_foreach (rule, &loader->policy->rules)
        asks |= rule->kind == NETWORK_ASK;
    if (asks)
        add_rule(loader, ENV_SET, "RES_OPTIONS", "timeout:30 attempts:5", "builtin:asks");
}

static void imply_proxies(struct loader *loader)
{
    const char *const *name =
        WORDS("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy");
    for (; *name; name++) {
        const char *value = request_variable(loader->request, *name);
        if (value && !strings_have(&loader->policy->proxies, value))
            vector_push(&loader->policy->proxies, copy_text(value));
    }
}

static void imply_events_rule(struct loader *loader)
{
    const char *events = loader->request->events;
    struct stat status;
    /* Denying /dev/stderr or /dev/null would take them from the command. */
    if (events && (stat(events, &status) < 0 || S_ISREG(status.st_mode)) && !path_within(events, "/dev/fd") &&
        !text_after(events, "/dev/std") && !path_within(events, "/proc"))
        add_own_rule(loader, FILES_DENY, events);
}

/* The reader tier drops the hosts of lower layers, and a variable that a user keeps is not replaced. */
static void drop_overruled(struct policy *policy, enum layer hosts_from)
{
    AUTO_STRINGS strings kept_names = {0};
    vector_foreach (rule, &policy->rules)
        if (rule->kind == ENV_KEEP && rule->layer != LAYER_BUILTIN)
            vector_push(&kept_names, copy_text(rule->text));
    size_t kept = 0;
    vector_foreach (rule, &policy->rules) {
        bool opens_host = rule->kind == NETWORK_ALLOW || (rule->kind == NETWORK_ASK && !rule->firm);
        if ((opens_host && rule->layer < hosts_from) ||
            (rule->kind == ENV_SET && !rule->firm && strings_have(&kept_names, rule->text)))
            rule_clear(rule);
        else
            policy->rules.items[kept++] = *rule;
    }
    policy->rules.count = kept;
}

static void add_own_rules(struct loader *loader, enum rule_kind kind, const char *folder,
                          const char *const names[])
{
    for (; folder && *names; names++) {
        AUTO_FREE char *path = path_from(folder, *names);
        add_own_rule(loader, kind, path);
    }
}

void imply_final_rules(struct loader *loader)
{
    const struct places *places = &loader->places;
    imply_registries(loader);
    drop_overruled(loader->policy, loader->hosts_from);
    enum rule_kind access = loader->read_only ? FILES_READ : FILES_WRITE;
    add_path_rule(loader, access, places->workspace, "builtin:workspace");
    if (places->git_common)
        add_path_rule(loader, access, places->git_common, "builtin:worktree");
    imply_stream_rules(loader);
    imply_lookup_timeout(loader);
    imply_proxies(loader);

    add_own_rules(loader, FILES_PROTECT, places->workspace, WORDS(WORKSPACE_POLICY));
    /* Else a sandbox could make the next reload fail. */
    add_own_rules(loader, FILES_PROTECT, places->workspace, MISNAMED_WORKSPACE_POLICIES);
    add_own_rules(loader, FILES_PROTECT, "/", WORDS("/etc/agentguard", "/run/agentguard"));
    add_own_rules(loader, FILES_DENY, "/", WORDS("/var/lib/agentguard", "/var/log/agentguard"));
    /* Uid 0 could read the keys of the kernel's tables here, and the variables of other users' runs. */
    add_own_rules(loader, FILES_DENY, "/run/agentguard", WORDS("state", "helpers", "bpf", "/sys/fs/bpf"));
    add_own_rules(loader, FILES_PROTECT, places->home, WORDS(CONFIG_FOLDER, OWN_STATE_FOLDER));
    add_own_rules(loader, FILES_PROTECT, loader->account_home, WORDS(CONFIG_FOLDER, OWN_STATE_FOLDER));
    AUTO_FREE char *spare_store = format_text(UNDO_SPARE_STORE "%s", places->uid);
    add_own_rules(loader, FILES_DENY, places->home, WORDS(UNDO_STORE, spare_store));
    add_own_rules(loader, FILES_DENY, loader->account_home, WORDS(UNDO_STORE));
    imply_events_rule(loader);
}
