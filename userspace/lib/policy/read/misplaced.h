/* Finds a policy that was saved under a name or in a place that is not read. */
#pragma once

#include "lib/protocol/policy_request.h"

/* Ends with NULL. */
extern const char *const MISNAMED_WORKSPACE_POLICIES[];

/* For a loaded policy. A file that can only be a mistake is an error, and one that may be is a notice. */
int misplaced_check_policy(const struct policy_request *request, const char *system_policy,
                           struct policy *policy, struct error *error);
