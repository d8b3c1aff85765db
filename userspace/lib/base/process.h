/* What /proc says of a process. */
#pragma once

#include "lib/base/base.h"

/* In clock ticks since the boot, or UINT64_MAX if it is gone. It tells apart two processes that had one pid.
 */
uint64_t process_start_time(pid_t pid);
/* Whether a signal has stopped it, or its cgroup is frozen. False if that cannot be seen. */
bool process_is_stopped(pid_t pid);
/* Its number in the pid namespace one below ours, or zero if it is in none. */
pid_t process_inner_pid(pid_t pid);
/* At this size alone, the kernel does not hand a core dump to a helper outside. Pid 0 is this process. */
int process_forbid_core_dumps(pid_t pid);
