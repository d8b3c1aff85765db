/* A compiled policy: all that enforcement needs, as flat tables whose reader checks every offset. */
#pragma once

#include "policy/policy.h"

struct image {
    struct blob files;    /* from files_compile */
    struct blob hosts;    /* from hosts_compile */
    struct blob commands; /* from commands_compile */
    struct blob mounts;   /* the text of /proc/self/mountinfo that `files` was compiled for */
    strings origins;      /* by rule index */
    strings temp_roots;   /* the text of each FILES_TEMP rule */
    strings env_keep;     /* names, which may hold `*` */
    strings env_set;      /* "NAME=value"; these replace the caller's */
    strings folders;      /* the launcher creates these as the user, with their parents, mode 0700 */
    strings notices;      /* sentences for the user, which may hold any bytes */
    strings profiles;
    strings gates;       /* see gates.h */
    struct blob mapping; /* if it is set, `files` lies in it */
    char *workspace;
    bool audit;
    bool demands_lsm;
    struct limits limits;
};

#define IMAGE_BYTES_MAX (64 << 20)

/* Call it as the user, in the mount namespace that the sandbox will have. Adds to the policy's notices. */
int image_compile(struct policy *policy, struct image *image, struct error *error);
int image_write(const struct image *image, int fd);
/* Also gives up its own copy of the file table for a view of `fd`, which is readable and is never changed
 * again. */
int image_store(struct image *image, int fd);
/* Copies out of `blob`, and checks its framing alone. */
int image_read(struct blob blob, struct image *image, struct error *error);
/* Whether the variable, given as "NAME" or "NAME=value", is on the pass list. */
bool image_keeps(const struct image *image, const char *variable);
void image_clear(struct image *image);
