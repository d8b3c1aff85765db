/* An event as one run of bytes, for a copy that outlasts its text or goes to another process. */
#pragma once

#include "lib/events/event.h"

/* More than any text that the walls report, so that what is cut was not to be shown anyway. */
#define PACKED_TEXT_MAX (12 << 10)
#define PACKED_EVENT_MAX (160 << 10)

void event_pack(const struct event *event, struct buffer *packed);
/* The event points into `packed`. False if that is cut short. */
bool event_unpack(const struct buffer *packed, struct event *event);
