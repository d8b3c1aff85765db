/* One sandbox in its supervisor, from the request that makes it until nothing of it is left. */
#pragma once

#include "daemon/cgroup/namespaces.h"
#include "daemon/cgroup/placement.h"
#include "daemon/sandbox/approval.h"
#include "daemon/sandbox/event_pipe.h"
#include "daemon/sandbox/secret_request.h"
#include "daemon/supervisor.h"
#include "lib/protocol/saved_state.h"

enum stage {
    STAGE_COMPILING,
    STAGE_WAITING, /* for the command to enter its cgroup */
    STAGE_RUNNING,
    STAGE_ENDING,   /* until its processes are gone */
    STAGE_DRAINING, /* until `run` has read the last events */
};

struct sandbox {
    struct supervisor *supervisor;
    TAILQ_ENTRY(sandbox) link;
    struct saved_state saved;
    enum stage stage;
    int cgroup;
    struct view view;
    struct walls *walls;
    struct event_pipe *event_pipe; /* NULL if it was attached */
    TAILQ_HEAD(, change) changes;
    struct questions questions;
    secret_requests secret_requests;
    VECTOR(struct call *) mourners; /* answered when it has ended */
    char *outcome;                  /* for its last event */
    int compiled_policy_for_inside; /* made when it is first asked for, as is the next */
    int compiled_policy_for_outside;
    int emptiness; /* from cgroup_watch */
    sd_event_source *emptiness_source;
    sd_event_source *helper_source; /* while its helper is ending it */
    sd_event_source *mounts_source;
    sd_event_source *removal_source;
    sd_event_source *timer;
};

/* Takes over the saved state. */
struct sandbox *sandbox_new(struct supervisor *supervisor, struct saved_state *saved);
/* The caller's own, unless the caller is root. An id will do for a name. */
int sandbox_find(struct supervisor *supervisor, const struct peer *peer, const char *name,
                 struct sandbox **sandbox, struct error *error);
/* The one that this cgroup lies in, or NULL. */
struct sandbox *sandbox_around(struct supervisor *supervisor, const char *cgroup);
bool sandbox_belongs_to(const struct sandbox *sandbox, const struct peer *peer);

static inline bool sandbox_is_attached(const struct sandbox *sandbox)
{
    return saved_state_is_attached(&sandbox->saved);
}

int sandbox_save(struct sandbox *sandbox, struct error *error);
/* Its end is then the sandbox's end. If `reader` is not NULL, the pipe is made first. */
int sandbox_open_event_pipe(struct sandbox *sandbox, int *reader, struct error *error);
/* Applies the limits, and raises the walls round a cgroup that had none. */
int sandbox_confine(struct sandbox *sandbox, struct error *error);
/* Raises or adopts the walls. From here on it is running. */
int sandbox_raise(struct sandbox *sandbox, struct error *error);
/* After its compiled policy has changed. */
void sandbox_drop_shared_policies(struct sandbox *sandbox);
/* Sets the timer for the time limit, or for the next grant to expire. */
void sandbox_schedule(struct sandbox *sandbox);

/* Gives an event to the log, to subscribers and to the sandbox's `run`. */
void sandbox_record(struct sandbox *sandbox, struct event *event);
/* An event about the sandbox itself, on behalf of `peer`, which may be NULL. */
void sandbox_announce(struct sandbox *sandbox, const struct peer *peer, struct event event);

/* Kills its processes. It is freed later, once they are gone. `mourner`, if any, is answered then. */
void sandbox_end(struct sandbox *sandbox, const char *outcome, struct call *mourner);
/* Frees it, and leaves its walls and its files for the next supervisor. */
void sandbox_release(struct sandbox *sandbox);
