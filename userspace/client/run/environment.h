/* The variables that a sandboxed command starts with. */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"
#include "lib/protocol/control.h"

struct environment {
    strings kept;    /* "NAME=value", then NULL */
    strings dropped; /* names alone, sorted */
};

/* Of the compiled policy, only the pass list and the settings are used. */
void environment_filter(const strings *variables, const struct compiled_policy *compiled, const char *sandbox,
                        struct environment *environment);
/* Adds each "NAME=value", in the place of any variable of that name. */
void environment_set(struct environment *environment, const strings *variables);
void environment_clear(struct environment *environment);
