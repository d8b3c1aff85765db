/*
 * The server waits in a plain read of the FUSE device, which is much cheaper than polling before each
 * request. Whatever else needs it sends a signal. That is delivered before the read returns, so a request is
 * never served ahead of a change that was made before it.
 */
#pragma once

#include "lib/base/base.h"

enum wakeup {
    WAKEUP_FILES = 1 << 0, /* inotify has events, or a lease is being broken */
    WAKEUP_MOUNTS = 1 << 1,
    WAKEUP_TIMER = 1 << 2,
    WAKEUP_END = 1 << 3, /* the parent has died or sent SIGTERM, or `lifeline` has hung up */
};

/* `inotify` may be -1. */
int wakeups_open(int inotify, int mounts, int lifeline);
/* Returns those that have come. `found_none` says that the read gave EAGAIN. */
unsigned wakeups_take(bool found_none);
/* Does nothing if the timer is set to go off by then. */
void wakeups_within(unsigned milliseconds);
