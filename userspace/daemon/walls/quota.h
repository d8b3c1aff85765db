/*
 * Shares out the room for file tables, in pages. Each slot has a part that nobody else can take, and an
 * ordinary policy fits in that. What a table needs beyond it comes from a pool, of which no user can have
 * more than is left for the others.
 */
#pragma once

#include "daemon/walls/backend.h"

/* `image` would take the place of the one that the walls have. */
int quota_check(const struct walls *walls, const struct compiled_policy *compiled, struct error *error);
