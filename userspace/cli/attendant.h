/* What `run` does for its sandbox from outside, as the user: it calls for an answer, and runs errands. */
#pragma once

#include "audit/event.h"
#include "cli/options.h"

struct attendant {
    const struct options *options;
    const char *socket; /* of the supervisor */
    const char *id;     /* of the sandbox */
    size_t children;
};

/* Give it every event. It never waits: the work is done in a child. */
void attend(struct attendant *attendant, const struct event *event);
/* Rings the terminal's bell, and prints the message unless that would spoil a full screen. */
void attendant_say(const struct attendant *attendant, const char *message);
