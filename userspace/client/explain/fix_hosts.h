/* A refused look-up names no port, but the connection that would have followed needs one. */
#pragma once

#include "client/explain/fix.h"

/* Adds a flag for each port at which the event's program is likely to want that name. */
void fix_add_looked_up(struct fix *fix, const struct event *event, const struct fix_context *context);
