/* Judges a change to a tree of settings by a table of its keys. */
#pragma once

#include <jansson.h>

#include "lib/vet/vetters.h"

/* As a name: the path of the workspace, of a folder in it, or of the checkout that it belongs to. */
#define OWN_PROJECT "@"

bool is_own_project(const char *workspace, const char *name);

/* A name may hold `*`. A table ends with a NULL name, and that row judges every other key. With neither
 * field, nothing passes. */
struct setting {
    const char *name;
    bool (*allows)(const json_t *before, const json_t *after); /* either is NULL if missing */
    const struct setting *keys;
};

bool any_change(const json_t *before, const json_t *after);
/* It becomes false, empty or missing. */
bool clearing(const json_t *before, const json_t *after);
/* It was missing, and is now false or empty. */
bool starting_empty(const json_t *before, const json_t *after);
/* A list that keeps every item. */
bool growing(const json_t *before, const json_t *after);

/* Each returns NULL, and says why, if the text is not well formed. Empty text is an empty tree. */
typedef json_t *(*settings_parser)(struct blob text, struct error *error);
json_t *settings_from_json(struct blob text, struct error *error);
/* A value is kept as the text that was written, an inline table included. */
json_t *settings_from_toml(struct blob text, struct error *error);

int settings_vet(const struct change *change, settings_parser parse, const struct setting *keys,
                 struct error *error);
