/* Takes secrets out of command lines and URLs, before they reach any log. */
#pragma once

#include "lib/events/event.h"

#define REDACTED "***"

/* Appends `text`, with each secret in it replaced by MASK. */
void redact_text(const char *text, struct buffer *masked);
/* Likewise for arguments that each end with a NUL, where an option can announce that the next is a secret. */
void redact_arguments(const char *argv, size_t length, struct buffer *masked);
/* Points the event at masked copies of its text, which last until `storage` is used again. */
void redact_event(struct event *event, struct buffer *storage);
