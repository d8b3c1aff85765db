/* An event as one line of JSON, and back. */
#pragma once

#include "lib/events/event.h"

#define EVENT_FORMAT_VERSION 1
/* Text past these bounds is cut, so no line is longer than the last. */
#define EVENT_FIELD_MAX 5120
#define EVENT_COMMAND_MAX (32 << 10)
#define EVENT_LINE_MAX (512 << 10)

/* Appends the line, with its newline. It is valid JSON, and safe on a terminal, whatever the text holds. */
void event_to_line(const struct event *event, struct buffer *line);

/*
 * Reads a line, with or without its newline, in place: the event points into it, and the line is spoilt.
 * Returns -EBADMSG if it is not an event, or -EPROTONOSUPPORT if it is of a later format.
 */
int event_from_line(char *line, size_t length, struct event *event);

/* The count of a line that `event_to_line` wrote, without reading the rest. */
uint64_t line_count(const char *line, size_t length);
/* Likewise, what `event_is_rare` would say. */
bool line_is_rare(const char *line, size_t length);
