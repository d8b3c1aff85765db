/* Judges a change to an agent's settings, which are a tree in JSON or TOML, by a table of their keys. */
#pragma once

#include <jansson.h>

#include "lib/vet/vetters.h"

/* As a name: the path of the workspace, of a folder in it, or of the checkout that it belongs to. */
#define OWN_PROJECT "@"

/* A table ends with a row that has no names, which judges every other key. */
struct setting {
    const char *const *names; /* each may hold `*` */
    enum allowed_change {
        FIXED,
        FREE,
        GROWS,        /* a list that keeps every item */
        CLEARED,      /* it becomes false, empty or missing */
        STARTS_EMPTY, /* it was missing, and is now false or empty */
    } allows;
    const struct setting *keys; /* of a section, in the place of `allows` */
};

int vet_settings(const struct change *change, const struct setting *keys, bool is_toml, struct error *error);
bool is_own_project(const char *workspace, const char *name);

/* toml.c. NULL, with the reason, if it is not well formed. A value is kept as the text that was written. */
json_t *toml_to_tree(struct blob text, struct error *error);

/* agents.c */
extern const struct setting CLAUDE_STATE[], CLAUDE_SETTINGS[], CODEX_CONFIG[], GEMINI_SETTINGS[],
    GEMINI_PROJECTS[], OPENCODE_LOGINS[], PI_LOGINS[], QWEN_LOGIN[], QWEN_EXTENSIONS[];
/* The configuration of the git repository in which opencode keeps a project's snapshots. */
int vet_opencode_snapshot(const struct change *change, struct error *error);
