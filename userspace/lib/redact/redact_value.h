/* Keeps a known value out of events, by a fingerprint that is too short to give the value away. */
#pragma once

#include "lib/events/event.h"

char *redact_fingerprint(const char *value);
/* Drops the arguments too, where a value may be cut or encoded. The text lasts as long as `storage`. */
void redact_value_in_event(struct event *event, const char *fingerprint, strings *storage);
