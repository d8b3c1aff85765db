/*
 * A cgroup that auto-attach has not confined yet. Its state is kept on the cgroup, where a later daemon finds
 * it. None of this is for a sandbox that has its walls.
 */
#pragma once

#include "lib/base/base.h"

/* Notes that a program in it may be held in its exec. */
void unconfined_note_held(const char *cgroup);
bool unconfined_is_held(const char *cgroup);
/* Stops all that runs in it. Gives 1 the first time, 0 if it was frozen already, or an error. */
int unconfined_freeze(const char *cgroup);
/* Each held program tries its exec again, and is held anew unless exec_hold.h has an answer for it. */
void unconfined_continue(const char *cgroup);
/* Undoes `unconfined_freeze`, and no freeze that somebody else made. */
void unconfined_thaw(const char *cgroup);
