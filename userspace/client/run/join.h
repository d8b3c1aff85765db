/* The command's side of the namespace back end. */
#pragma once

#include "lib/base/base.h"

/*
 * Call it as the user, from inside the cgroup, once every descriptor that is not to be inherited closes on
 * exec. Only a child can enter a pid namespace, so this returns twice, like fork: zero in the new process,
 * which has the same parent, and its pid in the old one, which is of no further use.
 */
pid_t namespace_join(int cgroup, struct error *error);
