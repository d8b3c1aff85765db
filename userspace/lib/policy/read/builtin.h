/* The policy data that is built into the program, from the folder of this name. */
#pragma once

#include "lib/base/base.h"

enum builtin_class {
    BUILTIN_DEFAULTS,
    BUILTIN_AGENTS, /* also picked by the command's name */
    BUILTIN_PROFILES,
};

struct builtin {
    enum builtin_class class;
    const char *name;
    const char *text;
    size_t size;
};

/* Ends with a NULL name. */
extern const struct builtin BUILTINS[];

const struct builtin *builtin_find(const char *name);
