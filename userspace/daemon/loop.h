/* The supervisor's one event loop. Adding to it fails only for want of memory, which aborts. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/base/clock.h"

extern sd_event *event_loop;

typedef void (*watch_handler)(void *context);

/* One thing to wait for. All zeroes waits for nothing, and each call replaces what it waited for. */
struct watch {
    sd_event_source *source;
    watch_handler handler;
    void *context;
};

void watch_descriptor(struct watch *watch, int fd, uint32_t events, watch_handler handler, void *context);
/* Once, at a time of `boot_microseconds`, which goes on while the machine sleeps. */
void watch_deadline(struct watch *watch, uint64_t due, watch_handler handler, void *context);
/* Once, after so many microseconds of being awake. */
void watch_delay(struct watch *watch, uint64_t delay, watch_handler handler, void *context);
/* It must be blocked. The watch lasts as long as the process. */
void watch_signal(int number, watch_handler handler);
/* For each name that is removed from a folder. This one can fail, at the limit on inotify's watches. */
int watch_removals(struct watch *watch, const char *folder, watch_handler handler, void *context);
void watch_stop(struct watch *watch);
