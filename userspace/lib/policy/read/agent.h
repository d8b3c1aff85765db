/* The `agent` section of a built-in profile. */
#pragma once

#include "lib/policy/read/loader.h"

extern const struct yaml_key AGENT_KEYS[];

/*
 * named_files.c. Opens for reading the files that one of the user's own names: what Markdown imports with
 * `@`, and the scripts in these top-level keys of JSON or TOML.
 */
void imply_named_files(struct loader *loader, const char *path, const strings *keys);
