#include "lib/yaml/reader.h"

#include "lib/base/suggest.h"

struct yaml_node **yaml_find(const struct yaml_node *map, const char *name)
{
    for (size_t index = 0; index + 1 < map->children.count; index += 2)
        if (strcmp(map->children.items[index]->text, name) == 0)
            return &map->children.items[index];
    return NULL;
}

static bool has_key(const struct yaml_reader *reader, const struct yaml_key *section, const char *name)
{
    for (const struct yaml_key *key = section->keys; key && key->name; key++)
        if (strcmp(key->name, name) == 0)
            return !key->hidden || reader->knows_hidden;
    return false;
}

static char *list_keys(const struct yaml_key *section, struct suggestion *suggestion)
{
    struct buffer names = {0};
    for (const struct yaml_key *key = section->keys; key->name; key++) {
        if (key->hidden)
            continue;
        buffer_format(&names, "%s%s", names.length ? ", " : "", key->name);
        suggestion_offer(suggestion, key->name);
    }
    return names.data;
}

static int reject_key(struct yaml_reader *reader, const struct yaml_key *section,
                      const struct yaml_node *name)
{
    struct suggestion suggestion = {.typed = name->text};
    AUTO_FREE char *known = list_keys(section, &suggestion);
    if (has_key(reader, reader->top, name->text))
        return REJECT(reader, name, "unknown key \"%s\" in %s; it belongs at the start of its line",
                      name->text, section->name);
    if (suggestion.best)
        return REJECT(reader, name, "unknown key \"%s\"; did you mean \"%s\"?", name->text, suggestion.best);
    AUTO_BUFFER struct buffer homes = {0};
    for (const struct yaml_key *other = reader->top->keys; other->name; other++)
        if (!other->hidden && !other->unhinted && has_key(reader, other, name->text))
            buffer_format(&homes, "%s%s", homes.length ? " or " : "", other->name);
    if (homes.length)
        return REJECT(reader, name, "unknown key \"%s\" here: it belongs, indented, under %s; %s takes %s",
                      name->text, homes.data, section->name, known);
    return REJECT(reader, name, "unknown key \"%.80s\"; %s takes %s", name->text, section->name, known);
}

int yaml_read_section(struct yaml_reader *reader, const struct yaml_key *section, const struct yaml_node *map)
{
    if (map->type != NODE_MAP && map->type != NODE_EMPTY) {
        AUTO_FREE char *known = list_keys(section, &(struct suggestion){.typed = ""});
        return REJECT(reader, map, "%s takes keys, each with a colon and a space after it: %s", section->name,
                      known);
    }
    for (size_t index = 0; index < map->children.count; index += 2) {
        const struct yaml_node *name = map->children.items[index];
        if (!has_key(reader, section, name->text))
            return reject_key(reader, section, name);
        struct yaml_node **first = yaml_find(map, name->text);
        if (first != &map->children.items[index])
            return REJECT(reader, name, "the key \"%s\" is repeated; merge it into the one on line %u",
                          name->text, (*first)->line);
    }
    for (const struct yaml_key *key = section->keys; key->name; key++) {
        struct yaml_node **pair = yaml_find(map, key->name);
        if (pair)
            TRY(key->read(reader, key, pair[1]));
    }
    return 0;
}
