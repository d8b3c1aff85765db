/* Has a worker take the secrets out of each event, so that root parses no command line and no URL. */
#pragma once

#include "lib/events/event.h"

/*
 * Points the event at redacted text, which lasts until the next call. `fingerprint` is that of a known value
 * to hide too, or NULL. If no worker answers, all of the text is hidden.
 */
void redaction_apply(uid_t owner, struct event *event, const char *fingerprint);
