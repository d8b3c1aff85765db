/* What the namespace back end needs of the machine. */
#pragma once

#include "lib/base/user.h"

#define FUSE_DEVICE "/dev/fuse"

/*
 * A user namespace's owner can enter it from outside with every capability, so this fails unless the user
 * could have as much alone: -EPERM if that is withheld. It waits for a child that the user can stop.
 */
int namespaces_check_user(const struct user *user, struct error *error);
/* For the errno of a call that was to make namespaces. */
int namespaces_fail(struct error *error, int code);
