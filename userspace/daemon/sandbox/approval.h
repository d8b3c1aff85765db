/* Held calls that wait for a person's answer. Each ends in exactly one answer, and one event of it. */
#pragma once

#include <sha2.h>

#include "daemon/sandbox/sandbox.h"

#define APPROVALS_PER_SANDBOX 16

/* `event` is the answer's, before it is recorded. */
typedef void (*approval_done)(struct sandbox *sandbox, uint64_t ticket, const struct event *event);

struct pending_approval {
    TAILQ_ENTRY(pending_approval) link;
    struct sandbox *sandbox;
    struct event event;                    /* not redacted */
    struct buffer text;                    /* the event's */
    char key[SHA256_DIGEST_STRING_LENGTH]; /* equal for the same act */
    uint64_t ticket;
    uint64_t deadline; /* microseconds of CLOCK_BOOTTIME */
    struct watch timer;
    approval_done done;
};

/* The event's `request` is the asker's ticket. `done` may be called before this returns. */
void approval_ask(struct sandbox *sandbox, const struct event *event, approval_done done);
/* The `done` for a call that a wall holds. */
void approval_release_call(struct sandbox *sandbox, uint64_t ticket, const struct event *event);
/* Zero for `number` means the only one, or the newest of several that are the same. */
int approval_find(struct sandbox *sandbox, uint64_t number, struct pending_approval **found,
                  struct error *error);
void approval_decide(struct pending_approval *pending, enum approval answer, const struct peer *peer);
void approvals_observe(struct sandbox *sandbox);
