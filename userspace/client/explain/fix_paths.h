/* An event names the first path that was refused. The act that it was a part of often needs others. */
#pragma once

#include "client/explain/fix.h"

/*
 * Adds a flag for each path that the act needs: FILES_WRITE, or FILES_READ if it changes nothing. It looks at
 * the disk.
 */
void fix_add_paths(struct fix *fix, const struct event *event, const struct fix_context *context);
