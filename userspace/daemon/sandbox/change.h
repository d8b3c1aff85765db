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
/* Compiles its policy again, and waits for that. It is for a sandbox that has no walls yet. */
int change_compile_now(struct sandbox *sandbox, struct error *error);
void changes_cancel(struct sandbox *sandbox);
/* The policy is compiled again whenever the sandbox's mount table changes from here on. */
void changes_follow_mounts(struct sandbox *sandbox);
void changes_observe(struct sandbox *sandbox);
