/* Events in the Open Cybersecurity Schema Framework, version 1.3.0. */
#pragma once

#include "lib/events/event.h"

/* Appends a Detection Finding as a line of JSON. `host` is the machine that the event happened on. */
void event_to_ocsf(const struct event *event, const char *host, struct buffer *line);
