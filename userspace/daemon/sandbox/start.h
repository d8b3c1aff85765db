/* The ways in which a supervisor comes by a sandbox. */
#pragma once

#include "daemon/sandbox/change.h"

/*
 * Decides whether there may be one more, and what it is called. The state has its command, owner, user and
 * request, and perhaps a name. The new sandbox takes it over, and has the namespaces of the process `caller`.
 */
int admit(struct saved_state *saved, pid_t caller, struct sandbox **sandbox, struct error *error);

/*
 * Confines a cgroup that somebody else made, until that is removed. The state is as for `admit`, with the
 * cgroup too. Unless this fails, `done` is called once.
 */
int attach_start(struct saved_state *saved, pid_t caller, change_done done, void *context,
                 struct error *error);
int attach_follow_removal(struct sandbox *sandbox, struct error *error);

/*
 * Takes over those of the daemon that ran before, whose walls have stood meanwhile. One that cannot be
 * adopted is killed. If it cannot even be killed, this fails, and its walls stay.
 */
int adopt_sandboxes(struct error *error);
