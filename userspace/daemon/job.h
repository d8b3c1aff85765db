/* Gives a job to a worker (lib/protocol/worker.h). Its answer lies in a memory file, so nobody waits to read
 * it. */
#pragma once

#include "lib/base/json_bytes.h"
#include "lib/protocol/saved_state.h"
#include "lib/protocol/worker.h"

/* `output` is valid during the call, and `error` is set if the result is negative. */
typedef void (*job_done)(void *context, int result, struct blob output, const struct error *error);

/* Each descriptor is borrowed, and counts only if it is above zero. */
struct job_spec {
    const char *name;
    const struct user *user;
    json_t *arguments;               /* taken over; may be NULL */
    const struct saved_state *saved; /* may be NULL */
    int channel;
    int file;
    int mount_namespace;
    bool in_container;
    unsigned seconds; /* after which the worker is killed, and the result is -ETIME; or zero */
    job_done done;    /* may be NULL */
    void *context;
};

struct job;

/* `*job` stays set until just before `done` is called, or the job is cancelled. */
int job_start(const struct job_spec *spec, struct job **job, struct error *error);
/* The same for a job that talks. Returns this end of its channel. */
int job_start_with_channel(struct job_spec spec, struct job **job, struct error *error);
/* Kills the worker, and `done` is not called. */
void job_cancel(struct job *job);
/* Blocks until `done` has been called, for times when the loop must not run. */
void job_wait(struct job *job);
