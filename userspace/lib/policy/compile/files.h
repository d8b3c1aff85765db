/* Compiles a policy's path and program rules to the table that the kernel runs. */
#pragma once

#include "lib/policy/policy.h"

/*
 * Resolves symbolic links, so call it as the user, in the mount namespace that `mountinfo` describes. Adds
 * to the policy's notices, and the rules that git's configuration calls for. The caller frees `table->data`.
 */
int files_compile(struct policy *policy, struct blob mountinfo, struct blob *table, struct error *error);
