/* Checks each rule and setting, and decides what its source may change. */
#include "lib/base/scan.h"
#include "lib/compiled_policy/hosts.h"
#include "lib/policy/read/loader.h"
#include "lib/vet/vetters.h"

bool may_grant(struct loader *loader)
{
    if (loader->source.ignored)
        ++*loader->source.ignored;
    return !loader->source.ignored;
}

void add_own_rule(struct loader *loader, enum rule_kind kind, const char *path)
{
    /* The kernel takes ".." after a link from where the link leads, so the folder is resolved here. */
    const char *name = strrchr(path, '/') ?: path;
    AUTO_FREE char *folder = format_text("%.*s/", (int)(name - path), path);
    AUTO_FREE char *real = strstr(folder, "./") || strstr(path, "//") ? realpath(folder, NULL) : NULL;
    AUTO_FREE char *plain = real ? path_from(real, name + 1) : copy_text(path);
    policy_add_rule(loader->policy, (struct rule){kind, LAYER_SYSTEM, pattern_of_path(plain),
                                                  .origin = "builtin:agentguard", .firm = true});
}

/* A variable such as XDG_CONFIG_HOME=$HOME must not turn a narrow built-in grant into the whole home. */
static bool opens_home(const struct loader *loader, const struct rule *rule)
{
    bool grants =
        BIT(rule->kind) & (BIT(FILES_READ) | BIT(FILES_WRITE) | BIT(FILES_EXPOSE) | BIT(FILES_TEMP));
    AUTO_FREE char *path = grants ? path_of_pattern(rule->text) : NULL;
    return path && path_within(loader->places.home, path);
}

static int add_unset(struct loader *loader, struct rule rule, const char *text)
{
    if (rule.layer == LAYER_BUILTIN)
        return 0;
    /* The dollar sign may be part of a name, as in routes/$id.tsx. Denying that name does no harm. */
    bool literal = rule_restricts(rule.kind) && text[0] != '$';
    policy_add_notice(loader->policy, "%s: $%s is not set, so %s is %s", rule.origin, loader->error->text,
                      text, literal ? "taken as a plain name" : "left out");
    if (!literal)
        return 0;
    AUTO_BUFFER struct buffer plain = {0};
    for (const char *at = text; *at; at++) {
        buffer_add_text(&plain, *at == '$' ? "\\" : "");
        if (*at == '\\' && at[1])
            buffer_add(&plain, at++, 1);
        buffer_add(&plain, at, 1);
    }
    TRY(expand_pattern(&loader->places, plain.data, &rule.text, loader->error));
    policy_add_rule(loader->policy, rule);
    return 0;
}

/* Another $HOME does not move a firm restriction away from the real one. */
static void repeat_for_account(struct loader *loader, struct rule rule, const char *text)
{
    if (!loader->account_home || !rule.firm || !(rule_restricts(rule.kind) || rule.kind == FILES_EXCEPT))
        return;
    struct places places = loader->places;
    places.home = loader->account_home;
    AUTO_FREE char *pattern = NULL;
    if (expand_pattern(&places, text, &pattern, loader->error) < 0 || strcmp(pattern, rule.text) == 0)
        return;
    rule.text = TAKE(pattern, NULL);
    policy_add_rule(loader->policy, rule);
}

/* A restriction that was meant for a whole workspace also covers what widening it has opened. */
static void repeat_at_top(struct loader *loader, struct rule rule, const char *text)
{
    bool for_any_workspace = rule.layer == LAYER_SYSTEM || rule.layer == LAYER_USER;
    bool for_any_folder = rule.layer > LAYER_WORKSPACE && text_after(text_after(text, "./") ?: text, "**/");
    if (!loader->request->start || !rule_restricts(rule.kind) || !(for_any_workspace || for_any_folder))
        return;
    struct places places = loader->places;
    places.base = places.workspace;
    AUTO_FREE char *pattern = NULL;
    if (expand_pattern(&places, text, &pattern, loader->error) < 0 || strcmp(pattern, rule.text) == 0)
        return;
    rule.text = TAKE(pattern, NULL);
    policy_add_rule(loader->policy, rule);
}

static int add_pattern(struct loader *loader, struct rule rule, const char *text)
{
    if (text[0] == '!')
        return fail(loader->error, EINVAL,
                    "a pattern cannot be negated; write ./! for a name that starts with !");
    int result = expand_pattern(&loader->places, text, &rule.text, loader->error);
    if (result < 0)
        return result == -ENOENT ? add_unset(loader, rule, text) : result;
    if (rule.layer == LAYER_BUILTIN && text[0] == '$' && opens_home(loader, &rule)) {
        free(rule.text);
        return 0;
    }
    policy_add_rule(loader->policy, rule);
    repeat_for_account(loader, rule, text);
    repeat_at_top(loader, rule, text);
    return 0;
}

static int expand_command(struct loader *loader, const char *text, char **command)
{
    AUTO_FREE char *program = first_word(text), *pattern = NULL;
    if (!*program)
        return fail(loader->error, EINVAL, "remove the space before the program's name");
    int result = strchr(program, '/') ? expand_pattern(&loader->places, program, &pattern, loader->error) : 0;
    if (result < 0)
        return result == -ENOENT ? fail(loader->error, EINVAL, "it uses a variable that is not set") : result;
    *command = pattern ? format_text("%s%s", pattern, text + strlen(program)) : copy_text(text);
    return 0;
}

static int check_variable_name(const char *name, struct error *error)
{
    if (name[0] == '$')
        return fail(error, EINVAL, "give the name without the $");
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_*-.", *at))
            return fail(error, EINVAL, "give one variable's name, with no value; * stands for any letters");
    return 0;
}

int add_rule(struct loader *loader, enum rule_kind kind, const char *text, const char *detail,
             const char *origin)
{
    if (loader->policy->rules.count >= POLICY_RULES_MAX)
        return fail(loader->error, E2BIG, "a policy may have at most %d rules", POLICY_RULES_MAX);
    if (kind == FILES_VET && !vetter_find(detail, &(uint8_t){0}))
        return fail(loader->error, EINVAL, "there is no vetter named %s", detail);
    if (!rule_restricts(kind) && !may_grant(loader)) {
        /* Asking also grants. Its restricting half is kept. */
        if (kind != NETWORK_ASK)
            return 0;
        kind = loader->source.keeps_asks ? kind : NETWORK_DENY;
    }
    AUTO_FREE char *value = NULL;
    if (kind == ENV_SET || kind == AGENT_STATE_FOLDER || rule_fills_state(kind)) {
        int result = expand_value(&loader->places, detail ?: text, &value, loader->error);
        if (result < 0)
            return kind == ENV_SET && result == -ENOENT ? 0 : result;
    }
    struct rule rule = {kind, loader->source.layer, .detail = detail && value ? value : detail,
                        .origin = origin, .firm = loader->source.firm};
    if (rule_fills_state(kind) || (rule_names_path(kind) && !is_abstract_socket(kind, text)))
        return add_pattern(loader, rule, text);
    if (rule_names_command(kind))
        TRY(expand_command(loader, text, &rule.text));
    else if (kind >= NETWORK_ALLOW && kind <= NETWORK_API)
        TRY(host_rule_parse(text, NULL, loader->error));
    else if (kind == ENV_KEEP)
        TRY(check_variable_name(text, loader->error));
    else if (kind == AGENT_STATE_FOLDER)
        loader->places.own_state = rule.text = path_from(loader->places.workspace, value);
    else if (kind == ROUTINE_PROGRAM && strcmp(text, "$AGENT") == 0)
        rule.text = pattern_of_path(loader->agent_program);
    rule.text = rule.text ?: copy_text(text);
    policy_add_rule(loader->policy, rule);
    return 0;
}

void set_limit(struct loader *loader, size_t offset, uint64_t value, const char *origin)
{
    uint64_t *limit = (uint64_t *)((char *)&loader->policy->limits + offset);
    uint64_t ceiling = *(uint64_t *)((char *)&loader->ceiling + offset);
    /* A profile's limits are defaults. */
    if (*limit && (loader->source.layer == LAYER_BUILTIN || (value > *limit && !may_grant(loader))))
        return;
    if (ceiling && value > ceiling) {
        policy_add_notice(loader->policy, "%s: this machine's policy sets a lower limit, which holds",
                          origin);
        value = ceiling;
    }
    *limit = value;
}
