/* Reads the `asks`, `terminal` and `secrets` sections of a policy file. */
#include "lib/base/quantity.h"
#include "lib/compiled_policy/gates.h"
#include "lib/compiled_policy/hosts.h"
#include "lib/policy/read/loader.h"

enum gate_value {
    GATE_SWITCH,
    GATE_TIME,
    GATE_VARIABLE,
    /* Lists */
    GATE_WORDS,
    GATE_ACTS, /* which add up over the layers */
    GATE_HOSTS,
    GATE_PATHS,
    GATE_SETTINGS,
};

#define SECRETS_MAX 64
#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static int add_gate_value(struct yaml_reader *reader, const struct yaml_key *key,
                          const struct yaml_node *item)
{
    struct loader *loader = reader->context;
    int on = key->argument == GATE_SWITCH ? read_switch(reader, key, item) : 0;
    TRY(on);
    const char *text = key->argument != GATE_SWITCH ? item->text : on ? "true" : "false";
    size_t name = strspn(text, NAME_BYTES);
    if (key->argument == GATE_TIME && parse_seconds(text, &(uint64_t){0}) < 0)
        return REJECT(reader, item, "%s takes a time such as 90s or 10m", key->name);
    if (key->argument == GATE_VARIABLE && (!name || text[name]))
        return REJECT(reader, item, "%s takes the name of one variable, such as GH_TOKEN", key->name);
    if (key->argument == GATE_SETTINGS && (!name || text[name] != '='))
        return REJECT(reader, item, "each item of %s is NAME=value", key->name);
    AUTO_FREE char *path = NULL;
    bool is_path = key->argument == GATE_PATHS || (key->argument == GATE_WORDS && text_after(text, "~/"));
    if ((key->argument == GATE_HOSTS && host_rule_parse(text, NULL, loader->error) < 0) ||
        (is_path && expand_value(&loader->places, text, &path, loader->error) < 0))
        return REJECT(reader, item, "%s: \"%.200s\": %s", key->name, text, loader->error->text);
    if (loader->policy->gates.count >= POLICY_RULES_MAX)
        return REJECT(reader, item, "asks and secrets may have at most %d values in all", POLICY_RULES_MAX);
    if (loader->source.gate)
        gates_add(&loader->policy->gates, loader->source.gate, key->name, path ?: text);
    return 0;
}

static int read_gate(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    if (loader->source.gate && key->argument != GATE_ACTS)
        gates_remove(&loader->policy->gates, loader->source.gate, key->name);
    if (key->argument < GATE_WORDS)
        return add_gate_value(reader, key, value);
    TRY(check_list(reader, key, value));
    vector_foreach (item, &value->children)
        TRY(add_gate_value(reader, key, *item));
    return 0;
}

/* Refusing only takes something away, so any source may turn it on, and none can turn it off. */
static int read_refuse(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    int on = read_switch(reader, key, value);
    if (on > 0)
        gates_add(&loader->policy->gates, ASKS_SECTION, key->name, "true");
    return on;
}

static int read_ask_setting(struct yaml_reader *reader, const struct yaml_key *key,
                            const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    loader->source.gate = may_grant(loader) ? ASKS_SECTION : NULL;
    return read_gate(reader, key, value);
}

/* Not Enter, Tab, Escape or Backspace by another name, and not what interrupts, ends input or suspends. */
static int read_panel_key(struct yaml_reader *reader, const struct yaml_key *key,
                          const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    if (fnmatch("@(ctrl[-+]|control[-+]|c-|^)[]abefgk-ln-y^_\\\\]", value->text,
                FNM_EXTMATCH | FNM_CASEFOLD) != 0)
        return REJECT(reader, value,
                      "%s takes a key such as ctrl-g: ctrl- and one of ] \\ ^ _, or a letter but c, d, h, i, "
                      "j, m and z",
                      key->name);
    if (!may_grant(loader))
        return 0;
    AUTO_FREE char *name = format_text("Ctrl-%c", toupper(value->text[strlen(value->text) - 1]));
    gates_remove(&loader->policy->gates, TERMINAL_SECTION, key->name);
    gates_add(&loader->policy->gates, TERMINAL_SECTION, key->name, name);
    return 0;
}

int read_secrets(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *map)
{
    struct loader *loader = reader->context;
    if (map->type != NODE_MAP && map->type != NODE_EMPTY)
        return REJECT(reader, map, "%s takes names, each with a colon after it and its own keys below",
                      key->name);
    if (map->children.count > 2 * SECRETS_MAX)
        return REJECT(reader, map, "a file may name at most %d secrets", SECRETS_MAX);
    for (size_t index = 0; index < map->children.count; index += 2) {
        const struct yaml_node *name = map->children.items[index], *secret = map->children.items[index + 1];
        if (yaml_find(map, name->text) != &map->children.items[index])
            return REJECT(reader, name, "the secret \"%s\" is repeated", name->text);
        if (!name->text[0] || name->text[strspn(name->text, NAME_BYTES "-")])
            return REJECT(reader, name, "a secret's name is made of letters, digits, - and _");
        AUTO_FREE char *section = SECRET_SECTION(name->text);
        loader->source.gate = may_grant(loader) ? section : NULL;
        if (loader->source.gate)
            gates_remove(&loader->policy->gates, section, NULL);
        TRY(yaml_read_section(reader, key, secret));
        loader->source.gate = NULL;
        for (const char *const *needed = WORDS("variable", "fetch", "commands"); *needed; needed++) {
            struct yaml_node **pair = yaml_find(secret, *needed);
            if (!pair || (pair[1]->type != NODE_TEXT && !pair[1]->children.count))
                return REJECT(reader, name, "the secret %s needs \"%s\"", name->text, *needed);
        }
    }
    return 0;
}

const struct yaml_key ASK_KEYS[] = {
    {"notify", read_ask_setting, .argument = GATE_WORDS},
    {"wait", read_ask_setting, .argument = GATE_TIME},
    {"refuse", .read = read_refuse},
    {"approved", read_ask_setting, .argument = GATE_ACTS},
    {0},
};

const struct yaml_key TERMINAL_KEYS[] = {
    {"key", .read = read_panel_key},
    {0},
};

const struct yaml_key SECRET_KEYS[] = {
    {"variable", read_gate, .argument = GATE_VARIABLE},
    {"fetch", read_gate, .argument = GATE_WORDS},
    {"commands", read_gate, .argument = GATE_WORDS},
    {"options", read_gate, .argument = GATE_WORDS},
    {"hosts", read_gate, .argument = GATE_HOSTS},
    {"read", read_gate, .argument = GATE_PATHS},
    {"env", read_gate, .argument = GATE_SETTINGS},
    {"ask", read_gate, .argument = GATE_SWITCH},
    {0},
};
