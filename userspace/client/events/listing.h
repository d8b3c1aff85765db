/* What `tail` and `log` share: their options, and how they print an event. */
#pragma once

#include "client/events/filter.h"

enum listing_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_OCSF,
};

struct listing {
    struct filter filter;
    enum listing_format format;
    bool own_flag; /* the command's own option was given */
    char **operands;
    bool colour;
    bool with_date;
    char host[HOST_NAME_MAX + 1];
    uint64_t unshown_losses; /* counted by `lost` events that the filter hid */
    struct buffer line;
};

#define LISTING_HELP                                                                                         \
    "  --sandbox NAME     a name, or a pattern such as 'claude-*'\n"                                         \
    "  --kind K,...       file, net, dns, socket, exec, process, sandbox, policy, lost\n"                    \
    "  --verdict V,...    deny, would_deny, flag, ask, allow\n"                                              \
    "  --severity S       at least info, notice, warning or critical\n"                                      \
    "  --since WHEN       an age such as 10m, or a time such as '2027-01-05 10:00'\n"                        \
    "  --format F         text, json or ocsf\n"                                                              \
    "  --json             the same as --format json\n"

int listing_parse(int argc, char **argv, const char *own_flag, struct listing *listing, struct error *error);
void listing_clear(struct listing *listing);
/* Applies the filter. */
bool listing_wants(struct listing *listing, const struct event *event);
void listing_print(struct listing *listing, const struct event *event);
/* Says on standard error what is missing from the listing, so that it never looks whole when it is not. */
void listing_admit_gaps(struct listing *listing, uint64_t damaged_lines, uint64_t newer_lines);
