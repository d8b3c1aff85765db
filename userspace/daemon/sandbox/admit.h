/* Decides whether there may be one more sandbox, and what it is called. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/*
 * The saved state has its command, owner, user and request, and perhaps a name. On success the new sandbox
 * takes it over, and sees files and addresses as the process `viewer` does.
 */
int admit(struct supervisor *supervisor, struct saved_state *saved, pid_t viewer, struct sandbox **sandbox,
          struct error *error);
