/*
 * A policy's `asks` and `secrets`. They are kept as a list of "SECTION.KEY=VALUE", where a key that holds a
 * list is repeated, so that they travel in a compiled policy as they are. What lib/vet/git/start_record.c
 * records travels with them.
 */
#pragma once

#include "lib/base/base.h"

#define ASKS_SECTION "asks"
#define REDACT_SECTION "errand" /* of a command that has a secret; running sandboxes hold this name */
/* Its "start" is the folder that relative flags count from, where that is not the workspace. */
#define WORKSPACE_SECTION "workspace"
#define TERMINAL_SECTION "terminal"
#define DEFAULT_PANEL_KEY "Ctrl-]"
#define SECRET_SECTION(name) format_text("secrets.%s", name)
#define DEFAULT_WAIT_SECONDS 120

void gates_add(strings *gates, const char *section, const char *key, const char *value);
/* A NULL key stands for all of the section's. */
void gates_remove(strings *gates, const char *section, const char *key);
/* The first value, or NULL. */
const char *gates_value(const strings *gates, const char *section, const char *key);
strings gates_values(const strings *gates, const char *section, const char *key);
bool gates_switch(const strings *gates, const char *section, const char *key);

/* What the sandbox itself may know. A hook's URL or a fetch command may hold a credential. */
strings gates_for_inside(const strings *gates);

/* Whether `argv` is one of the secret's `commands`, word for word, then only operands and its `options`. */
bool secret_permits(const strings *gates, const char *section, const strings *argv);
