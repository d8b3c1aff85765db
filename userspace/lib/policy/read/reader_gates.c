/* Reads the `asks` and `secrets` sections of a policy file. */

#include "lib/base/quantity.h"
#include "lib/compiled_policy/gates.h"
#include "lib/policy/compile/hosts.h"
#include "lib/policy/read/reader.h"

enum gate_value {
    GATE_SWITCH,
    GATE_TIME,
    GATE_VARIABLE,
    /* Lists */
    GATE_WORDS,
    GATE_HOSTS,
    GATE_PATHS,
    GATE_SETTINGS,
};

#define SECRETS_MAX 64
#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static int add_gate_value(struct reader *reader, const struct key *key, const struct node *item)
{
    struct loader *loader = reader->loader;
    const char *text = item->text;
    size_t name = strspn(text, NAME_BYTES);
    if (key->argument == GATE_SWITCH &&
        read_choice(reader, key, item, (const char *[]){"false", "true", NULL}) < 0)
        return -EINVAL;
    if (key->argument == GATE_TIME && parse_seconds(text, &(uint64_t){0}) < 0)
        return REJECT(reader, item, "%s takes a time such as 90s or 10m", key->name);
    if (key->argument == GATE_VARIABLE && (!name || text[name]))
        return REJECT(reader, item, "%s takes the name of one variable, such as GH_TOKEN", key->name);
    if (key->argument == GATE_SETTINGS && (!name || text[name] != '='))
        return REJECT(reader, item, "each item of %s is NAME=value", key->name);
    AUTO_FREE char *path = NULL;
    bool is_path = key->argument == GATE_PATHS || (key->argument == GATE_WORDS && !strncmp(text, "~/", 2));
    if ((key->argument == GATE_HOSTS && host_rule_parse(text, NULL, loader->error) < 0) ||
        (is_path && expand_value(&loader->places, text, &path, loader->error) < 0))
        return REJECT(reader, item, "%s: \"%.200s\": %s", key->name, text, loader->error->text);
    if (loader->policy->gates.count >= POLICY_RULES_MAX)
        return REJECT(reader, item, "asks and secrets may have at most %d values in all", POLICY_RULES_MAX);
    if (reader->gate)
        gates_add(&loader->policy->gates, reader->gate, key->name, path ?: text);
    return 0;
}

static int read_gate(struct reader *reader, const struct key *key, const struct node *value)
{
    if (reader->gate)
        gates_remove(&reader->loader->policy->gates, reader->gate, key->name);
    if (key->argument < GATE_WORDS)
        return add_gate_value(reader, key, value);
    int result = check_list(reader, key, value);
    for (size_t index = 0; result == 0 && index < value->children.count; index++)
        result = add_gate_value(reader, key, value->children.items[index]);
    return result;
}

/* Refusing only takes something away, so any source may turn it on, and none can turn it off. */
static int read_refuse(struct reader *reader, const struct key *key, const struct node *value)
{
    int on = read_choice(reader, key, value, (const char *[]){"false", "true", NULL});
    if (on > 0)
        gates_add(&reader->loader->policy->gates, ASKS_SECTION, key->name, value->text);
    return on < 0 ? on : 0;
}

static int read_ask_setting(struct reader *reader, const struct key *key, const struct node *value)
{
    reader->gate = may_grant(&reader->source) ? ASKS_SECTION : NULL;
    return read_gate(reader, key, value);
}

static int read_secret(struct reader *reader, const struct key *key, const struct node *name,
                       const struct node *secret)
{
    if (!name->text[0] || name->text[strspn(name->text, NAME_BYTES "-")])
        return REJECT(reader, name, "a secret's name is made of letters, digits, - and _");
    AUTO_FREE char *section = SECRET_SECTION(name->text);
    reader->gate = may_grant(&reader->source) ? section : NULL;
    if (reader->gate)
        gates_remove(&reader->loader->policy->gates, section, NULL);
    int result = read_section(reader, key, secret);
    reader->gate = NULL;
    static const char *const NEEDED[] = {"variable", "fetch", "commands"};
    for (size_t index = 0; result == 0 && index < COUNT_OF(NEEDED); index++) {
        size_t at = find_name(secret, NEEDED[index]);
        const struct node *value = at < secret->children.count ? secret->children.items[at + 1] : NULL;
        if (!value || (value->type != NODE_TEXT && !value->children.count))
            result = REJECT(reader, name, "the secret %s needs \"%s\"", name->text, NEEDED[index]);
    }
    return result;
}

int read_secrets(struct reader *reader, const struct key *key, const struct node *map)
{
    if (map->type != NODE_MAP && map->type != NODE_EMPTY)
        return REJECT(reader, map, "%s takes names, each with a colon after it and its own keys below",
                      key->name);
    if (map->children.count > 2 * SECRETS_MAX)
        return REJECT(reader, map, "a file may name at most %d secrets", SECRETS_MAX);
    int result = 0;
    for (size_t index = 0; result == 0 && index < map->children.count; index += 2) {
        const struct node *name = map->children.items[index];
        result = find_name(map, name->text) != index
                     ? REJECT(reader, name, "the secret \"%s\" is repeated", name->text)
                     : read_secret(reader, key, name, map->children.items[index + 1]);
    }
    return result;
}

const struct key ASK_KEYS[] = {
    {"notify", read_ask_setting, GATE_WORDS, false, NULL},
    {"wait", read_ask_setting, GATE_TIME, false, NULL},
    {"refuse", read_refuse, 0, false, NULL},
    {0},
};

const struct key SECRET_KEYS[] = {
    {"variable", read_gate, GATE_VARIABLE, false, NULL},
    {"fetch", read_gate, GATE_WORDS, false, NULL},
    {"commands", read_gate, GATE_WORDS, false, NULL},
    {"options", read_gate, GATE_WORDS, false, NULL},
    {"hosts", read_gate, GATE_HOSTS, false, NULL},
    {"read", read_gate, GATE_PATHS, false, NULL},
    {"env", read_gate, GATE_SETTINGS, false, NULL},
    {"ask", read_gate, GATE_SWITCH, false, NULL},
    {0},
};
