/* Knows the keys in each section of a policy file, and says what is wrong with a value. */
#include "lib/base/quantity.h"
#include "lib/policy/read/loader.h"

static char *origin_of(const struct yaml_reader *reader, const struct yaml_node *node)
{
    const struct loader *loader = reader->context;
    return loader->source.group ? copy_text(loader->source.group)
                                : format_text("%s:%u", reader->document->name, node->line);
}

static int check_item(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *item)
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
    const char *const *stray = WORDS("\u2018", "\u2019", "\u201c", "\u201d", "\u00a0", "\u200b", "\ufeff");
    for (; (item->text[0] & 0x80) && *stray; stray++)
        if (text_after(item->text, *stray))
            return REJECT(reader, item, "%.200s starts with a curly quote or an invisible space; retype it",
                          item->text);
    if (strpbrk(item->text, "\n\r"))
        return REJECT(reader, item, "an item of %s holds a line break; give each its own dash", key->name);
    return 0;
}

int check_list(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list)
{
    if (list->type == NODE_TEXT)
        return REJECT(reader, list, "%s takes a list; write %s: [%.200s]", key->name, key->name, list->text);
    if (list->type == NODE_MAP)
        return REJECT(reader, list, "%s takes a list; write %s: [a, b], or start each line with \"- \"",
                      key->name, key->name);
    vector_foreach (item, &list->children)
        TRY(check_item(reader, key, *item));
    return 0;
}

int read_choice(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value,
                const char *const words[])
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

int read_switch(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    if (words_have(WORDS("True", "TRUE", "False", "FALSE"), value->text))
        return value->text[0] == 'T';
    return read_choice(reader, key, value, WORDS("false", "true"));
}

/* The key's argument is the kind of rule, as in the next three. */
static int add_item(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *item,
                    const char *detail)
{
    AUTO_FREE char *origin = origin_of(reader, item);
    if (add_rule(reader->context, key->argument, item->text, detail, origin) == 0)
        return 0;
    return REJECT(reader, item, "%s: \"%.200s\": %s", rule_key(key->argument), item->text,
                  reader->error->text);
}

static int read_rule(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *item)
{
    const struct loader *loader = reader->context;
    return add_item(reader, key, item, loader->source.entry);
}

static int read_rules(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list)
{
    TRY(check_list(reader, key, list));
    vector_foreach (item, &list->children)
        TRY(read_rule(reader, key, *item));
    return 0;
}

/* Reads `env.set`, from a variable to its value, and the maps from a name to its paths. */
static int read_pairs(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *map)
{
    if (map->type != NODE_MAP)
        return REJECT(reader, map, "%s takes a mapping", key->name);
    for (size_t index = 0; index < map->children.count; index += 2) {
        const struct yaml_node *name = map->children.items[index], *value = map->children.items[index + 1];
        TRY(key->argument == ENV_SET ? add_item(reader, key, name, value->text)
                                     : check_list(reader, key, value));
        vector_foreach (item, &value->children)
            TRY(add_item(reader, key, *item, name->text));
    }
    return 0;
}

static int read_folders(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list)
{
    struct loader *loader = reader->context;
    TRY(check_list(reader, key, list));
    char *folder;
    vector_foreach (item, &list->children)
        if (may_grant(loader) && expand_value(&loader->places, (*item)->text, &folder, loader->error) == 0)
            vector_push(&loader->policy->folders, folder);
    return 0;
}

/* From a path to the file's text. Variables are expanded in both. */
static int read_own_files(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *map)
{
    struct loader *loader = reader->context;
    if (map->type != NODE_MAP)
        return REJECT(reader, map, "%s takes a mapping", key->name);
    for (size_t index = 0; index < map->children.count && may_grant(loader); index += 2) {
        AUTO_FREE char *path = NULL, *text = NULL;
        TRY(expand_value(&loader->places, map->children.items[index]->text, &path, loader->error));
        TRY(expand_value(&loader->places, map->children.items[index + 1]->text, &text, loader->error));
        vector_push(&loader->policy->own_files,
                    (struct own_file){TAKE(path, NULL), .text = TAKE(text, NULL)});
    }
    return 0;
}

static int read_read_only(struct yaml_reader *reader, const struct yaml_key *key,
                          const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    int on = read_switch(reader, key, value);
    loader->read_only |= on > 0;
    return on;
}

static int read_only_api(struct yaml_reader *reader, const struct yaml_key *key,
                         const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    int on = read_switch(reader, key, value);
    if (on > 0)
        loader->hosts_from = MAX(loader->hosts_from, loader->source.asked_in);
    return on;
}

static int read_unexpected(struct yaml_reader *reader, const struct yaml_key *key,
                           const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    int choice = read_choice(reader, key, value, WORDS("flag", "ask", "deny"));
    bool loosens = choice < (int)loader->policy->unexpected;
    if (choice >= 0 && (!loosens || (loader->source.layer != LAYER_BUILTIN && may_grant(loader))))
        loader->policy->unexpected = MAX((enum unexpected)choice, loader->unexpected_floor);
    return choice;
}

/* The key's argument is an index into this table. */
static int read_limit(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    static const struct {
        size_t offset;
        int (*parse)(const char *text, uint64_t *amount);
        const char *example;
    } FORMS[] = {
        {offsetof(struct limits, seconds), parse_seconds, "a time such as 90s, 10m or 2h"},
        {offsetof(struct limits, memory_bytes), parse_bytes, "a size such as 512M or 8G"},
        {offsetof(struct limits, processes), parse_count, "a whole number such as 4096"},
        {offsetof(struct limits, millicpus), parse_thousandths, "a number such as 4 or 0.5"},
        {offsetof(struct limits, upload_bytes), parse_bytes, "a size such as 500K or 50M"},
    };
    uint64_t amount;
    if (FORMS[key->argument].parse(value->text, &amount) < 0)
        return REJECT(reader, value, "%s takes %s, above zero; leave it out for no limit", key->name,
                      FORMS[key->argument].example);
    AUTO_FREE char *origin = origin_of(reader, value);
    set_limit(reader->context, FORMS[key->argument].offset, amount, origin);
    return 0;
}

/* The key's argument says whether the actions must be allowed. */
static int read_tests(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list)
{
    struct loader *loader = reader->context;
    TRY(check_list(reader, key, list));
    vector_foreach (item, &list->children) {
        const char *text = (*item)->text, *gap = strchrnul(text, ' '), *target = gap + strspn(gap, " ");
        AUTO_FREE char *action = copy_start(text, gap - text);
        if (!words_have(WORDS("read", "write", "connect", "exec"), action) || !*target)
            return REJECT(reader, *item,
                          "a test is read, write, connect or exec, then a space and its target");
        if (loader->policy->tests.count == POLICY_RULES_MAX)
            return REJECT(reader, *item, "a policy may have at most %d tests", POLICY_RULES_MAX);
        struct expectation test = {TAKE(action, NULL), copy_text(target), origin_of(reader, *item),
                                   key->argument};
        vector_push(&loader->policy->tests, test);
    }
    return 0;
}

int read_routine(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list)
{
    struct loader *loader = reader->context;
    if (list->type != NODE_LIST)
        return REJECT(reader, list, "%s takes a list", key->name);
    for (size_t index = 0; index < list->children.count && may_grant(loader); index++) {
        AUTO_FREE char *entry = format_text("%u", loader->routine_entries++);
        loader->source.entry = entry;
        TRY(yaml_read_section(reader, key, list->children.items[index]));
        loader->source.entry = NULL;
    }
    return 0;
}

const struct yaml_key FILES_KEYS[] = {
    {"read", read_rules, .argument = FILES_READ},
    {"write", read_rules, .argument = FILES_WRITE},
    {"protect", read_rules, .argument = FILES_PROTECT},
    {"review", read_rules, .argument = FILES_REVIEW},
    {"deny", read_rules, .argument = FILES_DENY},
    {"expose", read_rules, .argument = FILES_EXPOSE},
    {"list", read_rules, FILES_LIST, .hidden = true},
    {"device", read_rules, FILES_DEVICE, .hidden = true},
    {"temp", read_rules, FILES_TEMP, .hidden = true},
    {"no_temp", read_rules, FILES_NO_TEMP, .hidden = true},
    {"secret", read_rules, FILES_SECRET, .hidden = true},
    {"no_link", read_rules, FILES_NO_LINK, .hidden = true},
    {"except", read_rules, FILES_EXCEPT, .hidden = true},
    {"chmod", read_rules, FILES_CHMOD, .hidden = true},
    {"runs_later", read_rules, FILES_RUNS_LATER, .hidden = true},
    {"review_for", read_pairs, FILES_REVIEW, .hidden = true},
    {"review_restricting", read_pairs, FILES_RESTRICTING, .hidden = true},
    {"repository", read_rules, FILES_REPOSITORY, .hidden = true},
    {"vet", read_pairs, FILES_VET, .hidden = true},
    {"create", read_folders, .hidden = true},
    {"put", read_own_files, .hidden = true},
    {"read_only_workspace", read_read_only, .hidden = true},
    {0},
};

const struct yaml_key NETWORK_KEYS[] = {
    {"allow", read_rules, .argument = NETWORK_ALLOW},
    {"ask", read_rules, .argument = NETWORK_ASK},
    {"deny", read_rules, .argument = NETWORK_DENY},
    {"sockets", read_rules, .argument = NETWORK_SOCKET},
    {"api", read_rules, NETWORK_API, .hidden = true},
    {"only_api", read_only_api, .hidden = true},
    {0},
};

const struct yaml_key EXEC_KEYS[] = {
    {"expect", read_rules, .argument = EXEC_EXPECT},
    {"unexpected", .read = read_unexpected},
    {"flag", read_rules, .argument = EXEC_FLAG},
    {"ask", read_rules, .argument = EXEC_ASK},
    {"deny", read_rules, .argument = EXEC_DENY},
    {"system", read_rules, EXEC_SYSTEM, .hidden = true},
    {0},
};

const struct yaml_key ENV_KEYS[] = {
    {"keep", read_rules, .argument = ENV_KEEP},
    {"set", read_pairs, ENV_SET, .hidden = true},
    {0},
};

const struct yaml_key STATE_KEYS[] = {
    {"folder", read_rule, .argument = AGENT_STATE_FOLDER},
    {"link", read_pairs, .argument = STATE_LINK},
    {"hard_link", read_pairs, .argument = STATE_HARD_LINK},
    {"copy", read_pairs, .argument = STATE_COPY},
    {0},
};

const struct yaml_key ROUTINE_KEYS[] = {
    {"programs", read_rules, .argument = ROUTINE_PROGRAM},   {"read", read_rules, .argument = ROUTINE_READ},
    {"write", read_rules, .argument = ROUTINE_WRITE},        {"hosts", read_rules, .argument = ROUTINE_HOST},
    {"ancestors", read_rule, .argument = ROUTINE_ANCESTORS}, {0},
};

const struct yaml_key LIMIT_KEYS[] = {
    {"time", read_limit, .argument = 0},      {"memory", read_limit, .argument = 1},
    {"processes", read_limit, .argument = 2}, {"cpus", read_limit, .argument = 3},
    {"upload", read_limit, .argument = 4},    {0},
};

const struct yaml_key TEST_KEYS[] = {
    {"allow", read_tests, .argument = true},
    {"deny", read_tests, .argument = false},
    {0},
};
