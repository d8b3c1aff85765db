#include "lib/policy/read/builtin.h"

#define BUILTIN(class, name, text) {class, name, text, sizeof(text) - 1},

const struct builtin BUILTINS[] = {
#include "builtin.inc"
    {0},
};

const struct builtin *builtin_find(const char *name)
{
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++) {
        if (strcmp(builtin->name, name) == 0)
            return builtin;
    }
    return NULL;
}
