/* Attaches each cgroup that matches a pattern in the daemon's settings, before its first program starts. */
#pragma once

#include "daemon/supervisor.h"

/* Puts the patterns of SETTINGS_FILE in force, and attaches what matches already. A failure changes nothing.
 */
int auto_attach_configure(struct supervisor *supervisor, struct error *error);
/* Matching cgroups go on being held, for the next daemon. */
void auto_attach_close(struct auto_attach *auto_attach);
/* Call before an attached cgroup's walls come down, so that its next program is held again. */
void auto_attach_forget(struct auto_attach *auto_attach, uint64_t cgroup_id);
