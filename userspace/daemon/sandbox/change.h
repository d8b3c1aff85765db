/* Gives a sandbox its policy, first and again. Its changes wait in line, and each lands whole or not at all.
 */
#pragma once

#include "daemon/sandbox/sandbox.h"

enum cause {
    CAUSE_START, /* only compiles */
    CAUSE_ALLOW,
    CAUSE_REVOKE,
    CAUSE_RELOAD, /* the only later one that reads the policy's files */
    CAUSE_EXPIRY,
    CAUSE_MOUNTS,
};

typedef void (*change_done)(void *context, struct sandbox *sandbox, int result, const struct error *error);

struct change_spec {
    enum cause cause;
    grants grants;           /* to allow or to revoke, taken over; to revoke none is to revoke all */
    const struct peer *peer; /* who asked, or NULL; borrowed until `done` */
    change_done done;        /* called exactly once, perhaps at once; may be NULL */
    void *context;
};

void change_queue(struct sandbox *sandbox, const struct change_spec *spec);
/* Starts those whose turn it is. */
void changes_advance(struct supervisor *supervisor);
void changes_cancel(struct sandbox *sandbox);
/* The policy is compiled again whenever the mount table of the sandbox's view changes. */
int changes_follow_mounts(struct sandbox *sandbox, struct error *error);
