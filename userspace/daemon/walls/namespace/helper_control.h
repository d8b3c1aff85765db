/* The supervisor's side of a helper. It never waits for one, since the user can stop a helper at will. */
#pragma once

#include "lib/base/user.h"
#include "lib/compiled_policy/compiled_policy.h"

struct helper_spec {
    int cgroup;
    const struct user *user;
    int mount_namespace; /* or -1 */
    int reports;         /* the program that takes a helper's records into the ring */
    int claims;          /* the file set of what it has made in temp folders */
    bool grants_user_namespace;
};

/* Each names a sandbox by its cgroup's id. */
int helper_publish(uint64_t sandbox, const struct compiled_policy *compiled, uint32_t generation,
                   struct error *error);
/* Call it after publishing. */
int helper_start(uint64_t sandbox, const struct helper_spec *spec, struct error *error);
void helper_answer(uint64_t sandbox, uint64_t ticket, bool allow);
void helper_remove(uint64_t sandbox);
/* Removes what helpers that are gone have left. */
void helper_sweep(void);
