/* It lists every key that is not known to be harmless, so that a new key cannot be forgotten here. */
#include "client/explain/acceptance.h"

#include "lib/base/escape.h"
#include "lib/policy/read/load.h"
#include "lib/yaml/document.h"

static const char *const HARMLESS_KEYS[] = {"version", "name", "firm", "backend", "tests.*", "asks.refuse"};
static const char *const COMMAND_KEYS[] = {"secrets.*.fetch", "asks.notify"};

struct listing {
    acceptance commands;
    acceptance others;
    strings profiles; /* those that are named, each once */
    const char *profile;
};

static bool matches(const char *key, const char *const patterns[], size_t count)
{
    while (count > 0 && fnmatch(patterns[count - 1], key, 0) != 0)
        count--;
    return count > 0;
}

static enum rule_kind kind_of(const char *key)
{
    enum rule_kind kind = 0;
    while (kind < RULE_KIND_COUNT && strcmp(rule_key(kind), key) != 0)
        kind++;
    return kind;
}

static void add(struct listing *listing, const char *key, const char *value)
{
    struct accepted item = {copy_text(key), copy_text(value),
                            listing->profile ? copy_text(listing->profile) : NULL,
                            matches(key, COMMAND_KEYS, COUNT_OF(COMMAND_KEYS))};
    vector_push(item.runs ? &listing->commands : &listing->others, item);
}

static void add_value(struct listing *listing, const char *key, const struct yaml_node *node)
{
    bool runs = matches(key, COMMAND_KEYS, COUNT_OF(COMMAND_KEYS));
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, node->type == NODE_TEXT ? node->text : "");
    vector_foreach (item, &node->children) {
        const char *word = (*item)->text;
        buffer_add_text(&text, !text.length ? "" : runs ? " " : ", ");
        (runs ? buffer_add_quoted : buffer_add_text)(&text, word);
        if (strcmp(key, "extends") == 0 && builtin_find(word) && !strings_have(&listing->profiles, word))
            vector_push(&listing->profiles, copy_text(word));
    }
    if (text.length)
        add(listing, key, text.data);
}

static void add_node(struct listing *listing, const char *key, const struct yaml_node *node)
{
    enum rule_kind kind = kind_of(key);
    /* The workspace's own rules are taken from the policy, where their paths are written out. */
    if (matches(key, HARMLESS_KEYS, COUNT_OF(HARMLESS_KEYS)) ||
        (kind != RULE_KIND_COUNT && (rule_restricts(kind) || !listing->profile)))
        return;
    if (node->type != NODE_MAP)
        add_value(listing, key, node);
    for (size_t pair = 0; node->type == NODE_MAP && pair < node->children.count; pair += 2) {
        AUTO_FREE char *inner = format_text("%s%s%s", key, *key ? "." : "", node->children.items[pair]->text);
        add_node(listing, inner, node->children.items[pair + 1]);
    }
}

/* The loader has parsed the same text already. */
static void add_document(struct listing *listing, struct blob text)
{
    CLEANUP(document_clear) struct document document;
    document_parse("", text, &document, &(struct error){0});
    vector_foreach (root, &document.roots)
        add_node(listing, "", *root);
}

void acceptance_list(const struct policy *policy, const struct buffer *snapshot, acceptance *list)
{
    struct listing listing = {0};
    struct policy_file file;
    for (size_t position = 0; snapshot_next(snapshot, &position, &file);)
        if (file.layer == LAYER_WORKSPACE)
            add_document(&listing, file.content);
    vector_foreach (rule, &policy->rules)
        if (rule->layer == LAYER_WORKSPACE && !rule_restricts(rule->kind))
            add(&listing, rule_key(rule->kind), rule->text);
    /* A profile may name more. */
    for (size_t index = 0; index < listing.profiles.count; index++) {
        const struct builtin *profile = builtin_find(listing.profiles.items[index]);
        listing.profile = profile->name;
        add_document(&listing, (struct blob){(void *)profile->text, profile->size});
    }
    *list = listing.commands;
    vector_foreach (item, &listing.others)
        vector_push(list, *item);
    free(listing.others.items);
    strings_clear(&listing.profiles);
}

void acceptance_clear(acceptance *list)
{
    vector_foreach (item, list) {
        free(item->key);
        free(item->value);
        free(item->profile);
    }
    free(list->items);
}
