/*
 * The two things that the file server needs CAP_SYS_ADMIN for. A process of its own does them, as the user
 * and with no other capability. It takes a descriptor or a number, and parses nothing.
 */
#pragma once

#include "lib/base/user.h"

/* Call it as root. `device` is a clone of the server's, and `tree` the served mount. */
_Noreturn void privileged_run(const struct user *user, int channel, int device, int tree);

/* The rest is for the file server. */
void privileged_connect(int channel);
/* Lets the kernel read, write and map the file itself. Returns the number for that, or a negative errno. */
int privileged_add_backing(int fd);
void privileged_remove_backing(int backing);
/* Has the kernel forget every name that is not in use, a moment later. */
void privileged_prune(void);
