/* Gives package managers the user's settings without their secrets. docs/registries.md describes it. */
#pragma once

#include "lib/policy/read/loader.h"

#define REGISTRIES_GROUP "builtin:registries"
/* In the cache folder. */
#define SETTINGS_FOLDER "settings"

/* registries.c. Call it after the last layer, and before rules are dropped. */
void imply_registries(struct loader *loader);

/* copies.c: reads each tool's files. `told` gets the notices that a workspace needs only once. */
void copy_settings(struct loader *loader, strings *told);

/* certificates.c: gives the path at which the sandbox can read the certificates that are at `path`. */
char *open_certificates(struct policy *policy, const char *path, const char *origin);
/* The same for a path that a sandbox could have chosen, so no file is opened. */
char *copy_certificates(struct policy *policy, const char *path, const char *origin);

/* standing.c: what the rules so far say of an absolute path. */
bool rules_cover(const struct policy *policy, enum rule_kind kind, enum layer lowest, const char *path);
/* The same, of the path or of where it leads. */
bool rules_reach(const struct policy *policy, enum rule_kind kind, enum layer lowest, const char *path);
/* Whether this sandbox, or one in another workspace, could have chosen what is read there. */
bool may_be_written_inside(const struct policy *policy, const char *path);
/* `text` is a path, and no pattern, for the kinds that name one. */
void add_registry_rule(struct policy *policy, enum rule_kind kind, const char *text, const char *detail,
                       const char *origin);
