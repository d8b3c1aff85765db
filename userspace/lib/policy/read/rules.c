/* Checks each rule and setting, and decides what its source may change. */

#include "lib/policy/compile/hosts.h"
#include "lib/policy/read/loader.h"

bool may_grant(const struct source *source)
{
    if (source->ignored)
        ++*source->ignored;
    return !source->ignored;
}

/* Takes the rule's text, and copies the rest. */
static void push_rule(struct loader *loader, struct rule rule, const char *detail, const char *origin)
{
    rule.detail = detail ? copy_text(detail) : NULL;
    rule.origin = copy_text(origin);
    vector_push(&loader->policy->rules, rule);
}

void add_path_rule(struct loader *loader, enum rule_kind kind, const char *path, const char *origin)
{
    push_rule(loader, (struct rule){.kind = kind, .text = pattern_of_path(path)}, NULL, origin);
}

void add_own_rule(struct loader *loader, enum rule_kind kind, const char *path)
{
    /* The kernel takes ".." after a link from where the link leads, so the folder is resolved here. */
    const char *name = strrchr(path, '/') ?: path;
    AUTO_FREE char *folder = format_text("%.*s/", (int)(name - path), path);
    AUTO_FREE char *real = strstr(folder, "./") || strstr(path, "//") ? realpath(folder, NULL) : NULL;
    AUTO_FREE char *plain = real ? path_from(real, name + 1) : copy_text(path);
    struct rule rule = {.kind = kind, .layer = LAYER_SYSTEM, .text = pattern_of_path(plain), .firm = true};
    push_rule(loader, rule, NULL, "builtin:agentguard");
}

/* A variable such as XDG_CONFIG_HOME=$HOME must not turn a narrow built-in grant into the whole home. */
static bool opens_home(const struct loader *loader, const struct rule *rule)
{
    if (rule->kind != FILES_READ && rule->kind != FILES_WRITE && rule->kind != FILES_EXPOSE &&
        rule->kind != FILES_TEMP)
        return false;
    AUTO_FREE char *path = path_of_pattern(rule->text);
    return path && path_within(loader->places.home, path);
}

static int add_unset(struct loader *loader, struct rule rule, const char *text, const char *origin)
{
    if (rule.layer == LAYER_BUILTIN)
        return 0;
    /* The dollar sign may be part of a name, as in routes/$id.tsx. Denying that name does no harm. */
    bool literal = rule_restricts(rule.kind) && text[0] != '$';
    vector_push(&loader->policy->notices,
                format_text("%s: $%s is not set, so %s is %s", origin, loader->error->text, text,
                            literal ? "taken as a plain name" : "left out"));
    if (!literal)
        return 0;
    AUTO_BUFFER struct buffer plain = {0};
    for (const char *at = text; *at; at++) {
        size_t length = *at == '\\' && at[1] ? 2 : 1;
        if (*at == '$')
            buffer_add_text(&plain, "\\");
        buffer_add(&plain, at, length);
        at += length - 1;
    }
    int result = expand_pattern(&loader->places, plain.data, &rule.text, loader->error);
    if (result == 0)
        push_rule(loader, rule, NULL, origin);
    return result;
}

/* Another $HOME does not move a firm restriction away from the real one. */
static void repeat_for_account(struct loader *loader, struct rule rule, const char *text, const char *detail,
                               const char *origin)
{
    if (!loader->account_home || !rule.firm || !(rule_restricts(rule.kind) || rule.kind == FILES_EXCEPT))
        return;
    struct places places = loader->places;
    places.home = loader->account_home;
    AUTO_FREE char *pattern = NULL;
    if (expand_pattern(&places, text, &pattern, loader->error) < 0 || strcmp(pattern, rule.text) == 0)
        return;
    rule.text = TAKE(pattern, NULL);
    push_rule(loader, rule, detail, origin);
}

static int add_pattern(struct loader *loader, struct rule rule, const char *text, const char *detail,
                       const char *origin)
{
    if (text[0] == '!')
        return fail(loader->error, EINVAL,
                    "a pattern cannot be negated; write ./! for a name that starts with !");
    int result = expand_pattern(&loader->places, text, &rule.text, loader->error);
    if (result < 0)
        return result == -ENOENT ? add_unset(loader, rule, text, origin) : result;
    if (rule.layer == LAYER_BUILTIN && text[0] == '$' && opens_home(loader, &rule)) {
        free(rule.text);
        return 0;
    }
    push_rule(loader, rule, detail, origin);
    repeat_for_account(loader, rule, text, detail, origin);
    return 0;
}

static int add_command(struct loader *loader, struct rule rule, const char *text, const char *origin)
{
    AUTO_FREE char *program = format_text("%.*s", (int)strcspn(text, " \t"), text);
    const char *arguments = text + strlen(program);
    if (!*program)
        return fail(loader->error, EINVAL, "remove the space before the program's name");
    if (strchr(program, '/')) {
        AUTO_FREE char *pattern = NULL;
        int result = expand_pattern(&loader->places, program, &pattern, loader->error);
        if (result == -ENOENT)
            return fail(loader->error, EINVAL, "it uses a variable that is not set");
        if (result < 0)
            return result;
        rule.text = format_text("%s%s", pattern, arguments);
    } else {
        rule.text = copy_text(text);
    }
    push_rule(loader, rule, NULL, origin);
    return 0;
}

static int check_variable_name(const char *name, struct error *error)
{
    if (name[0] == '$')
        return fail(error, EINVAL, "give the name without the $");
    for (const char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("_*-.", *at))
            return fail(error, EINVAL, "give one variable's name, with no value; * stands for any letters");
    }
    return 0;
}

static int add_setting(struct loader *loader, struct rule rule, const char *name, const char *value,
                       const char *origin)
{
    AUTO_FREE char *expanded = NULL;
    int result = expand_value(&loader->places, value, &expanded, loader->error);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    rule.text = copy_text(name);
    push_rule(loader, rule, expanded, origin);
    return 0;
}

static int add_state_folder(struct loader *loader, struct rule rule, const char *text, const char *origin)
{
    AUTO_FREE char *folder = NULL;
    TRY(expand_value(&loader->places, text, &folder, loader->error));
    loader->places.own_state = rule.text = path_from(loader->places.workspace, folder);
    push_rule(loader, rule, NULL, origin);
    return 0;
}

static int add_state_source(struct loader *loader, struct rule rule, const char *text, const char *subfolder,
                            const char *origin)
{
    AUTO_FREE char *expanded = NULL;
    int result = expand_value(&loader->places, subfolder, &expanded, loader->error);
    return result < 0 ? result : add_pattern(loader, rule, text, expanded, origin);
}

int add_rule(struct loader *loader, const struct source *source, enum rule_kind kind, const char *text,
             const char *detail, const char *origin)
{
    if (loader->policy->rules.count >= POLICY_RULES_MAX)
        return fail(loader->error, E2BIG, "a policy may have at most %d rules", POLICY_RULES_MAX);
    if (!rule_restricts(kind) && !may_grant(source)) {
        /* Asking also grants. Its restricting half is kept. */
        if (kind != NETWORK_ASK)
            return 0;
        kind = NETWORK_DENY;
    }
    struct rule rule = {.kind = kind, .layer = source->layer, .firm = source->firm};
    if (kind == STATE_ROOT)
        return add_state_folder(loader, rule, text, origin);
    if (rule_fills_state(kind))
        return add_state_source(loader, rule, text, detail, origin);
    if (kind == ENV_SUBSTITUTE || (rule_names_path(kind) && !(kind == NETWORK_SOCKET && text[0] == '@')))
        return add_pattern(loader, rule, text, detail, origin);
    if (rule_names_command(kind))
        return add_command(loader, rule, text, origin);
    if (kind == ENV_SET)
        return add_setting(loader, rule, text, detail, origin);

    int result = 0;
    if (rule_names_host(kind))
        result = host_rule_parse(text, NULL, loader->error);
    else if (kind == ENV_KEEP)
        result = check_variable_name(text, loader->error);
    if (result < 0)
        return result;
    bool agent = kind == ROUTINE_PROGRAM && strcmp(text, "$AGENT") == 0;
    rule.text = agent ? pattern_of_path(loader->agent_program) : copy_text(text);
    push_rule(loader, rule, detail, origin);
    return 0;
}

void set_limit(struct loader *loader, const struct source *source, uint64_t *limit, uint64_t value,
               const char *origin)
{
    size_t offset = (char *)limit - (char *)&loader->policy->limits;
    uint64_t ceiling = *(uint64_t *)((char *)&loader->ceiling + offset);
    /* A profile's limits are defaults. */
    if (*limit && source->layer == LAYER_BUILTIN)
        return;
    if (*limit && value > *limit && !may_grant(source))
        return;
    if (ceiling && value > ceiling) {
        vector_push(&loader->policy->notices,
                    format_text("%s: this machine's policy sets a lower limit, which holds", origin));
        value = ceiling;
    }
    *limit = value;
}

void set_unexpected(struct loader *loader, const struct source *source, enum unexpected unexpected)
{
    bool loosens = unexpected < loader->policy->unexpected;
    if (loosens && (source->layer == LAYER_BUILTIN || !may_grant(source)))
        return;
    loader->policy->unexpected =
        unexpected < loader->unexpected_floor ? loader->unexpected_floor : unexpected;
}
