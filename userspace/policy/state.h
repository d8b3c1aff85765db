/*
 * An agent's own state folder, one for each workspace. What the agent saves there, such as trust in a project
 * or queued messages, is never read by a session outside.
 */
#pragma once

#include "policy/image.h"

/* Gives the folder its links and copies. Call it as the user. A file that the image closes is left out. */
void state_fill(const struct policy *policy, const struct image *image);
