/* Times as events write them, and as people ask for them. All are nanoseconds since the epoch. */
#pragma once

#include "lib/base/base.h"

/* 2027-01-05T10:00:00.123456789Z */
void timestamp_write(uint64_t time, struct buffer *text);
/* A date, then perhaps a time, then perhaps Z or an offset. With neither of those it is local time. */
bool timestamp_read(const char *text, uint64_t *time);
