/* One sandbox in its supervisor, from the request that makes it until nothing of it is left. */
#pragma once

#include "daemon/job.h"
#include "daemon/sandbox/event_pipe.h"
#include "daemon/sandbox/namespaces.h"
#include "daemon/supervisor.h"
#include "daemon/walls/enforcer.h"

/* It goes through them in this order, and may leave out the second and the third. */
enum stage {
    STAGE_COMPILING,
    STAGE_WAITING,  /* for the command to enter its cgroup */
    STAGE_RUNNING,  /* entered again whenever another policy has taken effect */
    STAGE_ENDING,   /* until its processes are gone */
    STAGE_EMPTY,    /* the walls are down, and its last event is still to come */
    STAGE_DRAINING, /* the cgroup is gone; until `run` has read the last events */
};

/* A copy of the compiled policy for clients, which is made when the first of them asks. */
struct policy_copy {
    int fd; /* or zero */
    struct job *job;
    calls waiting;
};

struct sandbox {
    TAILQ_ENTRY(sandbox) link;
    struct saved_state saved;
    enum stage stage;
    int cgroup;
    struct host_namespaces namespaces;
    struct walls *walls;
    struct event_pipe *event_pipe; /* NULL if it was attached */
    char *outcome;                 /* for its last event */
    int ending;                    /* while it ends: the connection to its helper, and then cgroup.events */
    struct watch ending_watch, timer, mounts_watch, expiry_timer, removal_watch;

    /* These belong to its observers. */
    TAILQ_HEAD(, policy_change) changes;
    TAILQ_HEAD(, pending_approval) approvals;
    strings approved; /* keys, for the rest of the run */
    VECTOR(struct secret_request *) secret_requests;
    struct policy_copy copies[2]; /* for callers outside, and inside */
    calls stop_requests;
};

/* sandbox.c */

/* The caller's own, unless the caller is root. An id will do for a name. */
int sandbox_find(const struct peer *peer, const char *name, struct sandbox **sandbox, struct error *error);
/* The one that this cgroup lies in, or NULL. */
struct sandbox *sandbox_around(const char *cgroup);
bool sandbox_belongs_to(const struct sandbox *sandbox, const struct peer *peer);

static inline bool sandbox_is_attached(const struct sandbox *sandbox)
{
    return saved_state_is_attached(&sandbox->saved);
}

/* The path of one of its files in the supervisor's folder. */
char *sandbox_file(const struct sandbox *sandbox, const char *suffix);
int sandbox_save(struct sandbox *sandbox, struct error *error);

/* Gives an event to the log, to subscribers and to the sandbox's `run`. */
void sandbox_record(struct sandbox *sandbox, struct event *event);
/* An event about the sandbox itself, on behalf of `peer`, which may be NULL. */
void sandbox_announce(struct sandbox *sandbox, const struct peer *peer, struct event event);
#define ANNOUNCE(sandbox, ...)                                                                               \
    sandbox_announce(sandbox, NULL, (struct event){.kind = KIND_SANDBOX, .op = __VA_ARGS__})

/* life_cycle.c */

/* The observer is called as each sandbox enters each stage after the first. */
void sandbox_observe(void (*observer)(struct sandbox *sandbox));
void sandbox_set_stage(struct sandbox *sandbox, enum stage stage);

/* Takes over the saved state. */
struct sandbox *sandbox_new(struct saved_state *saved);
/* The pipe's end is then the sandbox's end. If `reader` is not NULL, the pipe is made first. */
int sandbox_open_event_pipe(struct sandbox *sandbox, int *reader, struct error *error);
/* Applies the limits, and raises the walls round a cgroup that had none. */
int sandbox_confine(struct sandbox *sandbox, struct error *error);
/* Raises or adopts the walls. From here on it is running. */
int sandbox_raise(struct sandbox *sandbox, struct error *error);
/* Kills its processes, and frees it once they are gone. Its helpers lie in its cgroup, and must run to end it
 * well. */
void sandbox_end(struct sandbox *sandbox, const char *outcome);
/* Ends it with the error if the result is negative, and returns the result. */
int sandbox_end_on_failure(struct sandbox *sandbox, int result, const struct error *error);
