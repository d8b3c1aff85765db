/* A confined cgroup bears a mark that only root can set, so that every supervisor knows it for a sandbox. */
#pragma once

#include "lib/base/base.h"

int mark_set(int cgroup);
void mark_remove(int cgroup);
/* Whether this cgroup, or one above it, is a sandbox. It is if that cannot be told. */
bool mark_covers(const char *path);
