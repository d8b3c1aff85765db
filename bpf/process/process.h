/* Refusals of what no policy opens. Each reports, and gives -EPERM. */
#pragma once

#include "shared/sandbox.h"

/* `target` is an `enum way`, or for an operation on a process, its id. */
int refuse_use(int slot, enum operation operation, enum severity severity, __u32 target);
