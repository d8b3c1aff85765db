/* What `run` does for its sandbox from outside, as the user: it calls for an answer, and runs secret
 * requests. */
#pragma once

#include "client/options.h"
#include "lib/events/event.h"

struct attendant {
    const struct options *options;
    const char *socket; /* of the supervisor */
    const char *id;     /* of the sandbox */
    size_t children;
};

/* Give it every event. It never waits: the work is done in a child. */
void attend(struct attendant *attendant, const struct event *event);
/* Rings the terminal's bell, and prints the message unless that would spoil a full screen. */
void notify_terminal(const struct attendant *attendant, const char *message);
