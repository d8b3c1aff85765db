/* Which events a reader wants. All zeroes wants every one. */
#pragma once

#include "lib/events/event.h"

struct filter {
    char sandbox[128]; /* a name or a shell pattern */
    uint32_t kinds;    /* a bit for each */
    uint32_t verdicts;
    enum severity severity; /* the least */
    uint64_t since;         /* nanoseconds since the epoch */
};

/* `option` is "sandbox", "kind", "verdict", "severity" or "since", and `value` is as the user typed it. */
int filter_set(struct filter *filter, const char *option, const char *value, struct error *error);
bool filter_accepts(const struct filter *filter, const struct event *event);
