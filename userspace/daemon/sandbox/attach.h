/* Confines a cgroup that somebody else made. The sandbox lasts until the cgroup is removed, or `stop`. */
#pragma once

#include "daemon/sandbox/change.h"

/* The saved state is as for `admit`, with the cgroup too. Unless this fails, `done` is called once. */
int attach_start(struct supervisor *supervisor, struct saved_state *saved, pid_t viewer, change_done done,
                 void *context, struct error *error);
int attach_follow_removal(struct sandbox *sandbox, struct error *error);
