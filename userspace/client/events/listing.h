/* How `tail` and `log` choose and print events. */
#pragma once

#include "client/options.h"

struct listing {
    const struct options *options;
    bool with_date;
    bool colour;
    char host[HOST_NAME_MAX + 1];
    uint64_t unshown_losses; /* counted by `lost` events that the filter hid */
    struct buffer line;
};

struct listing listing_start(const struct options *options, bool with_date);
/* Applies the filter. */
bool listing_wants(struct listing *listing, const struct event *event);
void listing_print(struct listing *listing, const struct event *event);
/* Says on standard error what is missing from the listing, so that it never looks whole when it is not. */
void listing_report_gaps(struct listing *listing, uint64_t damaged_lines, uint64_t newer_lines);
