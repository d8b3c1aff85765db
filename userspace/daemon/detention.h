/* A supervised cgroup until its walls stand. The state is kept on the cgroup, where a later daemon finds it.
 */
#pragma once

#include <stdbool.h>

/* Notes that a program in it may be held at the turnstile. */
void detention_begin(const char *cgroup);
bool detention_lasts(const char *cgroup);
/* Stops all that runs in it. Gives 1 the first time, 0 if it was frozen already, or an error. */
int detention_freeze(const char *cgroup);
/* Each held program tries its exec again, and arrives anew unless the turnstile has an answer. */
void detention_end(const char *cgroup);
/* Undoes `detention_freeze`, and no freeze that somebody else made. */
void detention_thaw(const char *cgroup);
