/* Turns a sandbox's request into a compiled policy, in a job that runs as its user and in its mount
 * namespace. */
#pragma once

#include "lib/protocol/saved_state.h"

#define COMPILE_SECONDS 60

struct compile_output {
    struct compiled_policy compiled;
    struct buffer snapshot;
};

/* Puts these in the saved state, and takes the ones that it had. */
static inline void compiled_exchange(struct compile_output *made, struct saved_state *saved)
{
    *made =
        (struct compile_output){TAKE(saved->compiled, made->compiled), TAKE(saved->snapshot, made->snapshot)};
}

/* `compiled` is cleared afterwards. It is empty if the result is negative. */
typedef void (*compile_done)(void *context, int result, struct compile_output *made,
                             const struct error *error);

/* All of it is borrowed until `done` is called, or the job is cancelled. */
struct compilation {
    const struct saved_state *saved;
    const grants *grants; /* in place of the saved state's */
    bool rereads;         /* the policy's files, in place of the saved state's snapshot of them */
    int mount_namespace;
    compile_done done;
    void *context;
};

int compile_start(sd_event *loop, struct compilation *compilation, struct job **job, struct error *error);
