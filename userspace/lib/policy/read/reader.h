/* What the readers of a policy file's sections share. */
#pragma once

#include "lib/policy/read/loader.h"

struct reader {
    struct loader *loader;
    struct source source;
    const struct document *document;
    const char *group; /* the origin of built-in rules */
    const char *gate;  /* the section of the policy's `gates` that is being read */
    const char *entry; /* the number of the routine entry that is being read */
};

struct key {
    const char *name;
    int (*read)(struct reader *reader, const struct key *key, const struct node *value);
    int argument;
    bool builtin_only;
    const struct key *keys; /* of a section; ends with a NULL name */
};

#define REJECT(reader, node, ...)                                                                            \
    document_fail((reader)->document, node, (reader)->loader->error, __VA_ARGS__)

/* Where a name is first among the keys of a map, or the count of its children. */
size_t find_name(const struct node *map, const char *name);
int check_list(struct reader *reader, const struct key *key, const struct node *list);
/* The index of the value among `words`, which end with NULL. */
int read_choice(struct reader *reader, const struct key *key, const struct node *value,
                const char *const *words);
int read_section(struct reader *reader, const struct key *section, const struct node *map);

/* In reader_gates.c */
extern const struct key ASK_KEYS[], SECRET_KEYS[];
int read_secrets(struct reader *reader, const struct key *key, const struct node *map);
