/* Reads the `undo` section. */
#include "lib/base/quantity.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/policy/read/loader.h"

#define SKIPS_MAX 256

/* An untrusted file sets none of it: even a larger size could fill the disk. */
static void set_value(struct loader *loader, const char *key, const char *value)
{
    if (!may_grant(loader))
        return;
    gates_remove(&loader->policy->gates, UNDO_SECTION, key);
    gates_add(&loader->policy->gates, UNDO_SECTION, key, value);
}

static int read_keep(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    if (parse_seconds(value->text, &(uint64_t){0}) < 0)
        return REJECT(reader, value, "%s takes a time such as 12h or 7d", key->name);
    set_value(reader->context, key->name, value->text);
    return 0;
}

static int read_size(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    if (parse_bytes(value->text, &(uint64_t){0}) < 0)
        return REJECT(reader, value, "%s takes a size such as 500M or 10G; undo: false turns it off",
                      key->name);
    set_value(reader->context, key->name, value->text);
    return 0;
}

/* A name stands for itself at any depth, as it does in .gitignore. */
static int expand_skip(struct loader *loader, const char *text, strings *patterns)
{
    AUTO_FREE char *pattern = copy_text(text);
    for (size_t end = strlen(pattern); end > 1 && pattern[end - 1] == '/';)
        pattern[--end] = '\0';
    if (strpbrk(pattern, "/$") || *pattern == '~' || strcmp(pattern, ".") == 0) {
        AUTO_FREE char *given = TAKE(pattern, NULL);
        int result = expand_pattern(&loader->places, given, &pattern, loader->error);
        if (result < 0)
            return result == -ENOENT ? fail(loader->error, EINVAL, "it uses a variable that is not set")
                                     : result;
    }
    if (*text == '!' || pattern_expand(pattern, patterns) < 0 || patterns->count > SKIPS_MAX)
        return fail(loader->error, EINVAL, "give at most %d names or paths, with no ! and no open brace",
                    SKIPS_MAX);
    return 0;
}

static int read_skip(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list)
{
    struct loader *loader = reader->context;
    AUTO_STRINGS strings patterns = {0};
    TRY(check_list(reader, key, list));
    vector_foreach (item, &list->children)
        if (expand_skip(loader, (*item)->text, &patterns) < 0)
            return REJECT(reader, *item, "undo.skip: \"%.200s\": %s", (*item)->text, loader->error->text);
    if (!may_grant(loader))
        return 0;
    gates_remove(&loader->policy->gates, UNDO_SECTION, key->name);
    vector_foreach (pattern, &patterns)
        gates_add(&loader->policy->gates, UNDO_SECTION, key->name, *pattern);
    return 0;
}

const struct yaml_key UNDO_KEYS[] = {
    {"keep", .read = read_keep},
    {"size", .read = read_size},
    {"skip", .read = read_skip},
    {0},
};

int read_undo(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    int on = value->type == NODE_TEXT ? read_switch(reader, key, value) : yaml_read_section(reader, key, value) ?: 1;
    if (on >= 0 && value->type != NODE_EMPTY)
        set_value(reader->context, "enabled", on ? "true" : "false");
    return on;
}
