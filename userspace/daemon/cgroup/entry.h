/* Moving an unprivileged process into its sandbox's cgroup. Root's command is born there instead. */
#pragma once

#include "lib/base/base.h"

/* A move waits for an RCU grace period, unless another was just made. A thread sits that out ahead of it. */
void entry_warm_up(void);
/* Refuses a process that is, or could become, anybody but `uid`: a policy must not bend a setuid program. */
int entry_check_harmless(pid_t pid, uid_t uid, struct error *error);
/* After a failure the cgroup may hold a stranger who took over the pid, so neither confine nor kill it. */
int entry_move(int cgroup, pid_t pid, int pidfd, struct error *error);
/* Sends it back to tell why it could not be confined, and kills whatever else would stay outside its limits.
 */
void entry_undo(int cgroup, const char *origin, pid_t pid, int pidfd);
