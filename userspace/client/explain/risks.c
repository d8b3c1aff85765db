#include "client/explain/risks.h"

#include "lib/compiled_policy/hosts.h"
#include "lib/redact/redact.h"

/* Anybody can have an account on these, and so receive what is sent with that account's token. */
static const struct {
    const char *accepts;
    const char *hosts;
} UPLOAD_HOSTS[] = {
    {"pushes",
     "github.com github.com:22 gitlab.com:22 bitbucket.org bitbucket.org:22 codeberg.org codeberg.org:22"},
    {"gists, issues and commits", "api.github.com"},
    {"gists", "gist.github.com"},
    {"release files", "uploads.github.com"},
    {"pushes and snippets", "gitlab.com"},
    {"packages", "registry.npmjs.org registry.yarnpkg.com upload.pypi.org crates.io rubygems.org"},
    {"module paths, which it passes on to any server", "proxy.golang.org"},
    {"images", "registry-1.docker.io ghcr.io"},
    {"models and data sets", "huggingface.co"},
    {"data sets", "www.kaggle.com"},
    {"files",
     "s3.amazonaws.com storage.googleapis.com www.googleapis.com content.dropboxapi.com transfer.sh 0x0.st"},
    {"pastes", "pastebin.com paste.rs dpaste.com"},
    {"any request", "webhook.site"},
    {"messages", "hooks.slack.com discord.com api.telegram.org"},
};

const char *socket_hazard(const char *path)
{
    static const char *const HAZARDS[][2] = {
        {"*@(docker*.sock|podman*.sock|containerd*|/bus|dbus*|/systemd/private|/tmux-*)",
         "runs any program outside"},
        {"*/.X11-unix*", "types into any window"},
        {"*@(ssh|gpg-agent)*", "signs with your keys"},
        {"*/keyring/*", "hands out your passwords"},
    };
    for (size_t index = 0; index < COUNT_OF(HAZARDS); index++)
        if (fnmatch(HAZARDS[index][0], path, FNM_EXTMATCH) == 0)
            return HAZARDS[index][1];
    return NULL;
}

static void find_in_rule(const struct rule *rule, struct risks *risks, struct buffer *hosts)
{
    bool own = rule->layer != LAYER_BUILTIN;
    if (rule->kind == NETWORK_ALLOW || rule->kind == NETWORK_API) {
        struct buffer *list = &hosts[rule->kind == NETWORK_API];
        buffer_format(list, "%s%s", list->length ? ", " : "", rule->text);
    }
    if (rule->kind == NETWORK_ALLOW && own && rule->text[0] == '*')
        vector_push(&risks->ways_out,
                    format_text("%s may cover hosts that others run (%s)", rule->text, rule->origin));
    if (own && (rule->kind == FILES_READ || rule->kind == FILES_WRITE))
        vector_push(&risks->private_data, format_text("%s (%s)", rule->text, rule->origin));
    if (own && rule->kind == FILES_EXPOSE)
        vector_push(&risks->private_data, format_text("%s, which is exposed (%s)", rule->text, rule->origin));
    if (rule->kind == NETWORK_SOCKET && strcmp(rule->origin, "builtin:system") != 0)
        vector_push(&risks->ways_out,
                    format_text("the socket %s %s (%s)", rule->text,
                                socket_hazard(rule->text) ?: "leads to a program outside", rule->origin));
}

static void find_uploads(const struct compiled_policy *compiled, struct risks *risks)
{
    for (size_t index = 0; index < COUNT_OF(UPLOAD_HOSTS); index++) {
        AUTO_STRINGS strings hosts = split_words(UPLOAD_HOSTS[index].hosts);
        vector_foreach (host, &hosts)
            if (hosts_allow(compiled->hosts, *host))
                vector_push(&risks->ways_out,
                            format_text("%s accepts uploads: %s", *host, UPLOAD_HOSTS[index].accepts));
    }
}

static void find_secrets(const struct policy_request *request, const struct compiled_policy *compiled,
                         struct risks *risks)
{
    vector_foreach (variable, &request->environment) {
        size_t length = strcspn(*variable, "=");
        const char *value = *variable + length + ((*variable)[length] == '=');
        /* The policy may replace it, as it does a registry's address that has a password. */
        vector_foreach (set, &compiled->env_set)
            if (strncmp(*set, *variable, length + 1) == 0)
                value = *set + length + 1;
        AUTO_BUFFER struct buffer redacted = {0};
        if (!*value || !policy_keeps_variable(compiled, *variable))
            continue;
        /* A path is no secret, though a name such as PWD or a long hash in it looks like one. */
        redact_text(value, &redacted);
        if (value[0] != '/' && (name_is_secret(*variable, length) || strcmp(redacted.data, value) != 0))
            vector_push(&risks->private_data, format_text("the secret in $%.*s", (int)length, *variable));
    }
}

void risks_find(const struct policy_request *request, const struct policy *policy,
                const struct compiled_policy *compiled, struct risks *risks)
{
    *risks = (struct risks){0};
    vector_push(&risks->untrusted_content,
                copy_text("whatever others wrote in the workspace and its dependencies"));
    vector_push(&risks->private_data, copy_text("the workspace"));
    if (policy->audit) {
        vector_push(&risks->private_data, copy_text("every file of yours but credentials (audit mode)"));
        vector_push(&risks->ways_out, copy_text("every host and socket (audit mode)"));
    }
    struct buffer hosts[2] = {0};
    vector_foreach (rule, &policy->rules)
        find_in_rule(rule, risks, hosts);
    AUTO_FREE char *listed = hosts[0].data;
    AUTO_FREE char *models = hosts[1].data;
    find_uploads(compiled, risks);
    find_secrets(request, compiled, risks);
    if (listed) {
        vector_push(&risks->untrusted_content, format_text("whatever comes from %s", listed));
        vector_push(&risks->ways_out,
                    copy_text("any request to an allowed host, for whoever reads its logs"));
    }
    if (models) {
        vector_push(&risks->private_data, copy_text("the agent's own token and transcripts"));
        vector_push(&risks->ways_out,
                    format_text("the model's hosts take uploads for any account's key: %s", models));
    }
}
