/* Knows the keys of a policy file, and says what is wrong with one. */
#include "lib/policy/read/reader.h"

#include "lib/base/quantity.h"
#include "lib/base/suggest.h"

static char *origin_of(const struct reader *reader, const struct node *node)
{
    return reader->group ? copy_text(reader->group)
                         : format_text("%s:%u", reader->document->name, node->line);
}

size_t find_name(const struct node *map, const char *name)
{
    size_t index = 0;
    while (index < map->children.count && strcmp(map->children.items[index]->text, name) != 0)
        index += 2;
    return index;
}

static int check_item(struct reader *reader, const struct key *key, const struct node *item)
{
    if (item->type == NODE_MAP)
        return REJECT(
            reader, item,
            "each item of %s is one piece of text; remove any space after a colon, or put it in quotes",
            key->name);
    if (item->type == NODE_LIST)
        return REJECT(reader, item, "a list inside the list %s; remove the inner brackets or dash",
                      key->name);
    if (!item->text[0])
        return REJECT(reader, item, "an empty item in %s; remove it", key->name);
    /* A word processor's quotes would become part of the name, and a deny would match nothing. */
    static const char *const STRAYS[] = {"\u2018", "\u2019", "\u201c", "\u201d",
                                         "\u00a0", "\u200b", "\ufeff"};
    for (size_t index = 0; (item->text[0] & 0x80) && index < COUNT_OF(STRAYS); index++) {
        if (strncmp(item->text, STRAYS[index], strlen(STRAYS[index])) == 0)
            return REJECT(reader, item, "%.200s starts with a curly quote or an invisible space; retype it",
                          item->text);
    }
    if (strpbrk(item->text, "\n\r"))
        return REJECT(reader, item, "an item of %s holds a line break; give each its own dash", key->name);
    return 0;
}

int check_list(struct reader *reader, const struct key *key, const struct node *list)
{
    if (list->type == NODE_TEXT)
        return REJECT(reader, list, "%s takes a list; write %s: [%.200s]", key->name, key->name, list->text);
    if (list->type == NODE_MAP)
        return REJECT(reader, list, "%s takes a list; write %s: [a, b], or start each line with \"- \"",
                      key->name, key->name);
    vector_foreach (item, &list->children) {
        if (check_item(reader, key, *item) < 0)
            return -EINVAL;
    }
    return 0;
}

static int add_item(struct reader *reader, enum rule_kind kind, const struct node *item, const char *detail)
{
    AUTO_FREE char *origin = reader->group ? NULL : origin_of(reader, item);
    if (add_rule(reader->loader, &reader->source, kind, item->text, detail, origin ?: reader->group) == 0)
        return 0;
    return REJECT(reader, item, "%s: \"%.200s\": %s", rule_key(kind), item->text,
                  reader->loader->error->text);
}

static int add_items(struct reader *reader, const struct key *key, const struct node *list,
                     const char *detail)
{
    int result = check_list(reader, key, list);
    for (size_t index = 0; result == 0 && index < list->children.count; index++)
        result = add_item(reader, key->argument, list->children.items[index], detail);
    return result;
}

static int read_rules(struct reader *reader, const struct key *key, const struct node *list)
{
    return add_items(reader, key, list, reader->entry);
}

/* Reads `env.set`, from a variable to its value, and the maps from a name to its paths. */
static int read_pairs(struct reader *reader, const struct key *key, const struct node *map)
{
    if (map->type != NODE_MAP)
        return REJECT(reader, map, "%s takes a mapping", key->name);
    int result = 0;
    for (size_t index = 0; result == 0 && index < map->children.count; index += 2) {
        const struct node *name = map->children.items[index];
        const struct node *value = map->children.items[index + 1];
        result = key->argument == ENV_SET ? add_item(reader, ENV_SET, name, value->text)
                                          : add_items(reader, key, value, name->text);
    }
    return result;
}

static int read_folders(struct reader *reader, const struct key *key, const struct node *list)
{
    if (check_list(reader, key, list) < 0)
        return -EINVAL;
    vector_foreach (item, &list->children) {
        char *folder;
        if (may_grant(&reader->source) &&
            expand_value(&reader->loader->places, (*item)->text, &folder, reader->loader->error) == 0)
            vector_push(&reader->loader->policy->folders, folder);
    }
    return 0;
}

static int read_extends(struct reader *reader, const struct key *key, const struct node *list)
{
    int result = check_list(reader, key, list);
    for (size_t index = 0; result == 0 && index < list->children.count; index++) {
        const struct node *item = list->children.items[index];
        result = load_extension(reader->loader, &reader->source, item->text, reader->document, item);
    }
    return result;
}

int read_choice(struct reader *reader, const struct key *key, const struct node *value,
                const char *const *words)
{
    AUTO_BUFFER struct buffer choices = {0};
    for (int index = 0; words[index]; index++) {
        if (strcmp(words[index], value->text) == 0)
            return index;
        buffer_add_text(&choices, !index ? "" : words[index + 1] ? ", " : " or ");
        buffer_add_text(&choices, words[index]);
    }
    return REJECT(reader, value, "%s must be %s, not \"%.80s\"", key->name, choices.data, value->text);
}

static int read_version(struct reader *reader, const struct key *key, const struct node *value)
{
    if (strcmp(value->text, "1") != 0)
        return REJECT(reader, value, "this agentguard reads only policies with \"%s: 1\"", key->name);
    return 0;
}

static int read_mode(struct reader *reader, const struct key *key, const struct node *value)
{
    int audit = read_choice(reader, key, value, (const char *[]){"enforce", "audit", NULL});
    if (audit == 0 || (audit == 1 && may_grant(&reader->source)))
        reader->loader->policy->audit = audit;
    return audit < 0 ? audit : 0;
}

/* A later layer cannot take the demand back. */
static int read_backend(struct reader *reader, const struct key *key, const struct node *value)
{
    int kernel = read_choice(reader, key, value, (const char *[]){"any", "bpf-lsm", NULL});
    reader->loader->policy->demands_lsm |= kernel == 1;
    return kernel < 0 ? kernel : 0;
}

static int read_unexpected(struct reader *reader, const struct key *key, const struct node *value)
{
    int unexpected = read_choice(reader, key, value, (const char *[]){"flag", "ask", "deny", NULL});
    if (unexpected < 0)
        return unexpected;
    set_unexpected(reader->loader, &reader->source, unexpected);
    return 0;
}

enum limit {
    LIMIT_TIME,
    LIMIT_MEMORY,
    LIMIT_PROCESSES,
    LIMIT_CPUS,
    LIMIT_UPLOAD,
};

static int read_limit(struct reader *reader, const struct key *key, const struct node *value)
{
    struct limits *limits = &reader->loader->policy->limits;
    const struct {
        uint64_t *limit;
        int (*parse)(const char *text, uint64_t *amount);
        const char *example;
    } forms[] = {
        [LIMIT_TIME] = {&limits->seconds, parse_seconds, "a time such as 90s, 10m or 2h"},
        [LIMIT_MEMORY] = {&limits->memory_bytes, parse_bytes, "a size such as 512M or 8G"},
        [LIMIT_PROCESSES] = {&limits->processes, parse_count, "a whole number such as 4096"},
        [LIMIT_CPUS] = {&limits->millicpus, parse_thousandths, "a number such as 4 or 0.5"},
        [LIMIT_UPLOAD] = {&limits->upload_bytes, parse_bytes, "a size such as 500K or 50M"},
    };
    uint64_t amount;
    if (forms[key->argument].parse(value->text, &amount) < 0)
        return REJECT(reader, value, "%s takes %s, above zero; leave it out for no limit", key->name,
                      forms[key->argument].example);
    AUTO_FREE char *origin = origin_of(reader, value);
    set_limit(reader->loader, &reader->source, forms[key->argument].limit, amount, origin);
    return 0;
}

static int read_tests(struct reader *reader, const struct key *key, const struct node *list)
{
    static const char *const ACTIONS[] = {"read ", "write ", "connect ", "exec "};
    if (check_list(reader, key, list) < 0)
        return -EINVAL;
    vector_foreach (item, &list->children) {
        const char *text = (*item)->text;
        size_t length = strcspn(text, " ");
        const char *target = text + length + strspn(text + length, " ");
        bool known = false;
        for (size_t index = 0; index < COUNT_OF(ACTIONS); index++)
            known = known || strncmp(text, ACTIONS[index], strlen(ACTIONS[index])) == 0;
        if (!known || !*target)
            return REJECT(reader, *item,
                          "a test is read, write, connect or exec, then a space and its target");
        if (reader->loader->policy->tests.count == POLICY_RULES_MAX)
            return REJECT(reader, *item, "a policy may have at most %d tests", POLICY_RULES_MAX);
        struct expectation test = {format_text("%.*s", (int)length, text), copy_text(target),
                                   origin_of(reader, *item), key->argument};
        vector_push(&reader->loader->policy->tests, test);
    }
    return 0;
}

enum group_switch {
    SWITCH_FIRM,
    SWITCH_READ_ONLY,
    SWITCH_ONLY_API,
};

static int read_switch(struct reader *reader, const struct key *key, const struct node *value)
{
    int on = read_choice(reader, key, value, (const char *[]){"false", "true", NULL});
    if (on <= 0)
        return on;
    if (key->argument == SWITCH_FIRM)
        reader->source.firm = true;
    else if (key->argument == SWITCH_READ_ONLY)
        reader->loader->read_only = true;
    else if (reader->source.asked_in > reader->loader->hosts_from)
        reader->loader->hosts_from = reader->source.asked_in;
    return 0;
}

static int read_nothing(struct reader *reader, const struct key *key, const struct node *value)
{
    return value->type == NODE_TEXT ? 0 : REJECT(reader, value, "%s takes one piece of text", key->name);
}

static int read_routine(struct reader *reader, const struct key *key, const struct node *list)
{
    int result = list->type == NODE_LIST ? 0 : REJECT(reader, list, "%s takes a list", key->name);
    for (size_t index = 0; result == 0 && index < list->children.count && may_grant(&reader->source);
         index++) {
        AUTO_FREE char *entry = format_text("%u", reader->loader->routine_entries++);
        reader->entry = entry;
        result = read_section(reader, key, list->children.items[index]);
        reader->entry = NULL;
    }
    return result;
}

static int read_rule(struct reader *reader, const struct key *key, const struct node *value)
{
    return add_item(reader, key->argument, value, reader->entry);
}

#define RULES(name, kind)                                                                                    \
    {                                                                                                        \
        name, read_rules, kind, false, NULL                                                                  \
    }
#define BUILTIN_RULES(name, kind)                                                                            \
    {                                                                                                        \
        name, read_rules, kind, true, NULL                                                                   \
    }
#define SECTION(name, keys)                                                                                  \
    {                                                                                                        \
        name, read_section, 0, false, keys                                                                   \
    }

static const struct key FILES_KEYS[] = {
    RULES("read", FILES_READ),
    RULES("write", FILES_WRITE),
    RULES("protect", FILES_PROTECT),
    RULES("deny", FILES_DENY),
    RULES("expose", FILES_EXPOSE),
    BUILTIN_RULES("list", FILES_LIST),
    BUILTIN_RULES("device", FILES_DEVICE),
    BUILTIN_RULES("temp", FILES_TEMP),
    BUILTIN_RULES("secret", FILES_SECRET),
    BUILTIN_RULES("no_link", FILES_NO_LINK),
    BUILTIN_RULES("except", FILES_EXCEPT),
    BUILTIN_RULES("chmod", FILES_CHMOD),
    BUILTIN_RULES("runs_later", FILES_RUNS_LATER),
    {"vet", read_pairs, FILES_VET, true, NULL},
    {"create", read_folders, 0, true, NULL},
    {"read_only_workspace", read_switch, SWITCH_READ_ONLY, true, NULL},
    {0},
};

static const struct key NETWORK_KEYS[] = {
    RULES("allow", NETWORK_ALLOW),
    RULES("ask", NETWORK_ASK),
    RULES("deny", NETWORK_DENY),
    RULES("sockets", NETWORK_SOCKET),
    BUILTIN_RULES("api", NETWORK_API),
    {"only_api", read_switch, SWITCH_ONLY_API, true, NULL},
    {0},
};

static const struct key EXEC_KEYS[] = {
    RULES("expect", EXEC_EXPECT),
    {"unexpected", read_unexpected, 0, false, NULL},
    RULES("flag", EXEC_FLAG),
    RULES("ask", EXEC_ASK),
    RULES("deny", EXEC_DENY),
    BUILTIN_RULES("system", EXEC_SYSTEM),
    {0},
};

static const struct key ENV_KEYS[] = {
    RULES("keep", ENV_KEEP),
    {"set", read_pairs, ENV_SET, true, NULL},
    {"substitute", read_pairs, ENV_SUBSTITUTE, true, NULL},
    {0},
};

static const struct key STATE_KEYS[] = {
    {"folder", read_rule, STATE_ROOT, true, NULL},
    {"link", read_pairs, STATE_LINK, true, NULL},
    {"hard_link", read_pairs, STATE_HARD_LINK, true, NULL},
    {"copy", read_pairs, STATE_COPY, true, NULL},
    {0},
};

static const struct key ROUTINE_KEYS[] = {
    BUILTIN_RULES("programs", ROUTINE_PROGRAM),
    BUILTIN_RULES("read", ROUTINE_READ),
    BUILTIN_RULES("write", ROUTINE_WRITE),
    BUILTIN_RULES("hosts", ROUTINE_HOST),
    {"ancestors", read_rule, ROUTINE_ANCESTORS, true, NULL},
    {0},
};

static const struct key LIMIT_KEYS[] = {
    {"time", read_limit, LIMIT_TIME, false, NULL},
    {"memory", read_limit, LIMIT_MEMORY, false, NULL},
    {"processes", read_limit, LIMIT_PROCESSES, false, NULL},
    {"cpus", read_limit, LIMIT_CPUS, false, NULL},
    {"upload", read_limit, LIMIT_UPLOAD, false, NULL},
    {0},
};

static const struct key TEST_KEYS[] = {
    {"allow", read_tests, true, false, NULL},
    {"deny", read_tests, false, false, NULL},
    {0},
};

/* Read in this order, whatever the file's, so that a file's own settings follow what it extends. */
static const struct key TOP_KEYS[] = {
    {"version", read_version, 0, false, NULL},
    {"name", read_nothing, 0, true, NULL},
    {"extends", read_extends, 0, false, NULL},
    {"firm", read_switch, SWITCH_FIRM, true, NULL},
    {"mode", read_mode, 0, false, NULL},
    {"backend", read_backend, 0, false, NULL},
    {"state", read_section, 0, true, STATE_KEYS},
    SECTION("files", FILES_KEYS),
    SECTION("network", NETWORK_KEYS),
    SECTION("exec", EXEC_KEYS),
    SECTION("env", ENV_KEYS),
    {"routine", read_routine, 0, true, ROUTINE_KEYS},
    SECTION("limits", LIMIT_KEYS),
    SECTION("asks", ASK_KEYS),
    {"secrets", read_secrets, 0, false, SECRET_KEYS},
    SECTION("tests", TEST_KEYS),
    {0},
};

static const struct key POLICY = SECTION("a policy", TOP_KEYS);

static const struct key *find_key(const struct reader *reader, const struct key *section, const char *name)
{
    for (const struct key *key = section->keys; key && key->name; key++) {
        if (strcmp(key->name, name) == 0 && (!key->builtin_only || reader->group))
            return key;
    }
    return NULL;
}

static char *list_keys(const struct key *section, struct suggestion *suggestion)
{
    struct buffer names = {0};
    for (const struct key *key = section->keys; key->name; key++) {
        if (key->builtin_only)
            continue;
        buffer_format(&names, "%s%s", names.length ? ", " : "", key->name);
        suggestion_offer(suggestion, key->name);
    }
    return names.data;
}

static int reject_key(struct reader *reader, const struct key *section, const struct node *name)
{
    struct suggestion suggestion = {.typed = name->text};
    AUTO_FREE char *known = list_keys(section, &suggestion);
    if (section != &POLICY && find_key(reader, &POLICY, name->text))
        return REJECT(reader, name, "unknown key \"%s\" in %s; it belongs at the start of its line",
                      name->text, section->name);
    if (suggestion.best)
        return REJECT(reader, name, "unknown key \"%s\"; did you mean \"%s\"?", name->text, suggestion.best);
    AUTO_BUFFER struct buffer homes = {0};
    for (const struct key *other = TOP_KEYS; other->name; other++) {
        if (other->keys != TEST_KEYS && other->keys != SECRET_KEYS && find_key(reader, other, name->text))
            buffer_format(&homes, "%s%s", homes.length ? " or " : "", other->name);
    }
    if (homes.length)
        return REJECT(reader, name, "unknown key \"%s\" here: it belongs, indented, under %s; %s takes %s",
                      name->text, homes.data, section->name, known);
    return REJECT(reader, name, "unknown key \"%.80s\"; %s takes %s", name->text, section->name, known);
}

int read_section(struct reader *reader, const struct key *section, const struct node *map)
{
    if (map->type != NODE_MAP && map->type != NODE_EMPTY) {
        AUTO_FREE char *known = list_keys(section, &(struct suggestion){.typed = ""});
        return REJECT(reader, map, "%s takes keys, each with a colon and a space after it: %s", section->name,
                      known);
    }
    for (size_t index = 0; index < map->children.count; index += 2) {
        const struct node *name = map->children.items[index];
        if (!find_key(reader, section, name->text))
            return reject_key(reader, section, name);
        size_t first = find_name(map, name->text);
        if (first != index)
            return REJECT(reader, name, "the key \"%s\" is repeated; merge it into the one on line %u",
                          name->text, map->children.items[first]->line);
    }
    int result = 0;
    for (const struct key *key = section->keys; result == 0 && key->name; key++) {
        size_t index = find_name(map, key->name);
        if (index < map->children.count)
            result = key->read(reader, key, map->children.items[index + 1]);
    }
    return result;
}

int read_document(struct loader *loader, const struct source *source, const struct document *document)
{
    vector_foreach (root, &document->roots) {
        struct reader reader = {loader, *source, document, NULL, NULL, NULL};
        AUTO_FREE char *group = NULL;
        if (source->layer == LAYER_BUILTIN) {
            size_t index = find_name(*root, "name");
            bool named = index + 1 < (*root)->children.count;
            reader.group = group =
                format_text("builtin:%s", named ? (*root)->children.items[index + 1]->text : document->name);
        } else if (root != document->roots.items) {
            return REJECT(&reader, *root, "a policy file holds one document; remove the --- line above this");
        }
        TRY(read_section(&reader, &POLICY, *root));
    }
    return 0;
}
