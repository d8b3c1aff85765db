/* Turns a sandbox's request into an image, in a job that runs as its user and in its mount namespace. */
#pragma once

#include "daemon/charter.h"

#define COMPILE_SECONDS 60

struct compiled {
    struct image image;
    struct buffer snapshot;
};

/* Puts these in the charter, and takes the ones that it had. */
static inline void compiled_exchange(struct compiled *compiled, struct charter *charter)
{
    *compiled =
        (struct compiled){TAKE(charter->image, compiled->image), TAKE(charter->snapshot, compiled->snapshot)};
}

/* `compiled` is cleared afterwards. It is empty if the result is negative. */
typedef void (*compile_done)(void *context, int result, struct compiled *compiled, const struct error *error);

/* All of it is borrowed until `done` is called, or the job is cancelled. */
struct compilation {
    const struct charter *charter;
    const grants *grants; /* in place of the charter's */
    bool rereads;         /* the policy's files, in place of the charter's snapshot of them */
    int mount_namespace;
    compile_done done;
    void *context;
};

int compile_start(sd_event *loop, struct compilation *compilation, struct job **job, struct error *error);
