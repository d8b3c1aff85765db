/* Rules that follow from how the command was started. */

#include "lib/policy/pattern.h"
#include "lib/policy/read/loader.h"

void imply_stream_rules(struct loader *loader)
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
}

/* glibc gives a look-up ten seconds, and a person may need minutes. */
void imply_patient_lookups(struct loader *loader)
{
    bool asks = false;
    vector_foreach (rule, &loader->policy->rules)
        asks |= rule->kind == NETWORK_ASK;
    if (asks)
        add_rule(loader, &(struct source){.layer = LAYER_BUILTIN}, ENV_SET, "RES_OPTIONS",
                 "timeout:30 attempts:5", "builtin:asks");
}

void imply_proxies(struct loader *loader)
{
    static const char *const names[] = {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY",
                                        "http_proxy",  "ALL_PROXY",   "all_proxy"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = request_variable(loader->request, names[i]);
        if (value && !strings_have(&loader->policy->proxies, value))
            vector_push(&loader->policy->proxies, copy_text(value));
    }
}

static bool is_exposed(const struct policy *policy, const char *path)
{
    bool exposed = false;
    vector_foreach (rule, &policy->rules) {
        CLEANUP(strings_clear) strings patterns = {0};
        if (rule->kind == FILES_EXPOSE)
            pattern_expand(rule->text, &patterns);
        vector_foreach (pattern, &patterns)
            exposed |= pattern_covers(*pattern, path);
    }
    return exposed;
}

void imply_substitutes(struct loader *loader)
{
    for (size_t index = 0; index < loader->policy->rules.count; index++) {
        struct rule rule = loader->policy->rules.items[index];
        AUTO_FREE char *path = rule.kind == ENV_SUBSTITUTE ? path_of_pattern(rule.text) : NULL;
        if (!path || is_exposed(loader->policy, path))
            continue;
        AUTO_FREE char *name = format_text("%.*s", (int)strcspn(rule.detail, "="), rule.detail);
        add_rule(loader, &(struct source){.layer = LAYER_BUILTIN}, ENV_SET, name,
                 rule.detail + strlen(name) + 1, rule.origin);
    }
}

void imply_events_rule(struct loader *loader)
{
    const char *events = loader->request->events;
    struct stat status;
    /* Denying /dev/stderr or /dev/null would take them from the command. */
    if (events && (stat(events, &status) < 0 || S_ISREG(status.st_mode)) && !path_within(events, "/dev/fd") &&
        strncmp(events, "/dev/std", strlen("/dev/std")) != 0 && !path_within(events, "/proc"))
        add_own_rule(loader, FILES_DENY, events);
}

/* An agent from npm needs the packages beside it. Any other is one file. */
void imply_install_rules(struct loader *loader, const char *agent)
{
    const struct policy_request *request = loader->request;
    const char *workspace = loader->places.workspace;
    const char *command =
        request->command && !strcmp(basename(request->command), agent) ? request->command : agent;
    AUTO_FREE char *found =
        find_program(command, loader->policy->search_path, request->directory ?: workspace);
    AUTO_FREE char *program = found ? realpath(found, NULL) : NULL;
    snprintf(loader->agent_program, sizeof loader->agent_program, "%s", program ? basename(program) : agent);
    struct stat status;
    if (!program || stat(program, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
        return;

    /* A link in the workspace may have been planted. */
    *strrchr(found, '/') = '\0';
    AUTO_FREE char *folder = realpath(found, NULL);
    if (!folder || path_within(found, workspace) || path_within(folder, workspace) ||
        path_within(program, workspace) || path_within(program, "/usr"))
        return;

    char *packages = strstr(program, "/node_modules/");
    if (packages)
        packages[strlen("/node_modules")] = '\0';
    add_path_rule(loader, FILES_READ, program, "builtin:agent");
    add_path_rule(loader, EXEC_SYSTEM, program, "builtin:agent");
    /* Gemini CLI looks at the project that it was installed in. */
    if (packages && packages > program) {
        *packages = '\0';
        add_path_rule(loader, FILES_LIST, program, "builtin:agent");
        AUTO_FREE char *manifest = path_from(program, "package.json");
        add_path_rule(loader, FILES_READ, manifest, "builtin:agent");
    }
}
