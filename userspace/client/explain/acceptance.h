/* All that a user accepts by trusting a workspace's policy. */
#pragma once

#include "lib/policy/policy.h"

struct accepted {
    char *key;     /* such as "files.read" or "secrets.forge.fetch" */
    char *value;   /* may hold any bytes */
    char *profile; /* that it comes from, or NULL */
    bool runs;     /* it is a command that is run outside the sandbox */
};

typedef VECTOR(struct accepted) acceptance;

/* The policy was loaded as if trusted, and filled the snapshot. Commands come first, and profiles' rules
 * last. */
void acceptance_list(const struct policy *policy, const struct buffer *snapshot, acceptance *list);
void acceptance_clear(acceptance *list);
