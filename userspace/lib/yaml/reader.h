/* Reads a document's maps by tables of keys, and says what is wrong with a key that is in none. */
#pragma once

#include "lib/yaml/document.h"

struct yaml_reader {
    const struct document *document;
    const struct yaml_key *top; /* the section that is the whole document */
    void *context;
    struct error *error;
    bool knows_hidden;
};

struct yaml_key {
    const char *name;
    /* Negative if it fails. */
    int (*read)(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value);
    int argument;
    const struct yaml_key *keys; /* of a section; ends with a NULL name */
    bool hidden;                 /* only built-in data may use it */
    bool unhinted;               /* a stray key is never said to belong in this section */
};

#define REJECT(reader, node, ...) document_fail((reader)->document, node, (reader)->error, __VA_ARGS__)

/* The first key of this name in a map, followed by its value, or NULL. */
struct yaml_node **yaml_find(const struct yaml_node *map, const char *name);
/* Reads the keys in the order of the section's table, whatever their order in the map. */
int yaml_read_section(struct yaml_reader *reader, const struct yaml_key *section,
                      const struct yaml_node *map);
