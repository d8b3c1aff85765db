/*
 * The policy in force, as the helpers see it. The supervisor replaces a file, then marks the old
 * one, so it never waits for a helper and a helper outlives it.
 */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"
#include "lib/compiled_policy/files_query.h"

/* For the supervisor. When it returns, each later call is judged by this policy. */
int rules_publish(int folder, const struct compiled_policy *compiled, uint32_t generation);

struct rules {
    struct compiled_policy compiled;
    struct mounts mounts; /* those that it was compiled for */
    uint32_t generation;
};

/* Takes over the folder's descriptor. */
int rules_open(int folder, struct error *error);
/* Call it before each verdict. */
void rules_refresh(void);
const struct rules *rules_now(void);

static inline struct blob rules_table(void)
{
    return rules_now()->compiled.files;
}
