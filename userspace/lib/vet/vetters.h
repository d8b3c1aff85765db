/* Files that must stay writable but can make something outside run code. A vetter judges each change. */
#pragma once

#include "lib/base/base.h"

#define VETTED_BYTES_MAX (16 << 20)

struct compiled_policy;

/* Neither content needs a terminator. A file that is missing is empty. */
struct change {
    const char *path;
    const char *workspace;
    struct blob before;
    struct blob after;
    const struct compiled_policy *compiled; /* the sandbox's policy, or NULL for one that lists nothing */
};

struct vetter {
    const char *name; /* as files.vet names it */
    /* Zero if the change is harmless. If not, the error names the key. Call it unprivileged. */
    int (*check)(const struct change *change, struct error *error);
    bool after_writing; /* the file is written in place, so it is checked when it is closed */
    bool removable;
    bool yields;             /* to another vetter of the same file, which refuses more */
    bool renamed_while_open; /* so a copy, to which nobody can write, takes the new content's place */
    /* True if other content is to be checked and saved in the place of the new. It may be NULL. */
    bool (*amend)(const struct change *change, struct buffer *amended);
};

/* NULL if there is none. `number` is what a file's state holds. */
const struct vetter *vetter_find(const char *name, uint8_t *number);
const struct vetter *vetter_at(uint8_t number);
