/* A supervised cgroup until its walls stand. The state is kept on the cgroup, where a later daemon finds it.
 */
#pragma once

#include "lib/base/base.h"

/* Notes that a program in it may be held at the exec hold. */
void cgroup_note_held(const char *cgroup);
bool cgroup_is_held(const char *cgroup);
/* Stops all that runs in it. Gives 1 the first time, 0 if it was frozen already, or an error. */
int cgroup_freeze(const char *cgroup);
/* Each held program tries its exec again, and arrives anew unless the exec hold has an answer. */
void cgroup_continue_held(const char *cgroup);
/* Undoes `cgroup_freeze`, and no freeze that somebody else made. */
void cgroup_thaw(const char *cgroup);
