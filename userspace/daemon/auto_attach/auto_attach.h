/* Attaches each cgroup that matches a pattern in the daemon's settings, before its first program starts. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/*
 * Puts the patterns of SETTINGS_FILE in force, and attaches what matches already. A failure changes nothing.
 * When the daemon ends, matching cgroups go on being held for the next one.
 */
int auto_attach_configure(struct error *error);
void auto_attach_observe(struct sandbox *sandbox);
