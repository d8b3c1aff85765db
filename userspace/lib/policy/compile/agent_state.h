/*
 * An agent's own state folder, one for each workspace. What the agent saves there, such as trust in a project
 * or queued messages, is never read by a session outside.
 */
#pragma once

#include "lib/policy/policy.h"

/* Gives the folder its links and copies. Call it as the user. A file that the compiled policy closes is left
 * out. */
void state_fill(const struct policy *policy, const struct compiled_policy *compiled);
