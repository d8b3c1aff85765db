/*
 * The sandbox's mounts. The file server gives the whole tree. On top lies only what it cannot serve (/proc,
 * devices, shared memory), and the system's program folders, which are too busy to serve.
 */
#pragma once

#include "fileserver/fuse/device.h"
#include "lib/base/user.h"
#include "lib/compiled_policy/compiled_policy.h"

/* Returns a mount that is attached nowhere. `device` is the server's end. */
int tree_create(const struct user *user, int *device, struct error *error);
/* Makes it the root of a new mount namespace, for the calling process. It leaves descriptors open. */
int tree_assemble(const struct user *user, int tree, struct error *error);

/* Fails if the new compiled policy asks for other mounts than the old, which a running sandbox cannot be
 * given. */
int tree_check_change(const struct compiled_policy *old, const struct compiled_policy *new,
                      struct error *error);
