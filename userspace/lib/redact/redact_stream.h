/* Masks one known value in a stream, wherever the pieces are cut. */
#pragma once

#include "lib/base/base.h"

/*
 * Moves what is safe to show from `pending` to `shown`, or all of it at the `end`. How much waits never
 * depends on how like the value it is, so the timing gives nothing away. The value holds no newline.
 */
void redact_stream(struct buffer *pending, const char *value, bool end, struct buffer *shown);
