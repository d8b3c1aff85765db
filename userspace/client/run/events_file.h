/* Opens the file of `--events`, which may lie where an earlier sandbox could plant a link. */
#pragma once

#include "lib/base/user.h"

/* Returns a descriptor that appends. Root opens it as `user` where that user can. */
int events_file_open(const char *path, const struct user *user, struct error *error);
