/*
 * Where a new sandbox's cgroup goes. Below the caller's, it inherits every restriction, but can have no
 * controller, because the caller's has processes. So it goes beside the caller's when it needs a controller,
 * with a copy of the caller's own limits. Either way it stays in the caller's slice.
 *
 * It is the one child of a holder. That keeps systemd from taking a controller away while it is in use.
 */
#pragma once

#include "lib/protocol/saved_state.h"

/* `id` makes the holder's name unique. Nothing is created yet. */
int placement_choose(const char *caller_cgroup, const char *id, const char *name, const struct limits *limits,
                     struct placement *placement, struct error *error);
/* Returns the cgroup's descriptor. After a failure too, the caller removes the holder. */
int placement_create(const struct placement *placement, struct error *error);
int placement_limit(const struct placement *placement, const struct limits *limits, struct error *error);
