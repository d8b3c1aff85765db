/* Reads stored events, oldest first, merging several users' logs or several files by time. */
#pragma once

#include "client/events/reader.h"

struct history_source;

/* All zeroes is the empty one. */
struct history {
    VECTOR(struct history_source *) sources; /* those with events left, by the time of the next */
    bool started;
    uint64_t damaged; /* as in a reader, for the files that are finished */
    uint64_t newer;
};

void history_clear(struct history *history);
/* Adds each user's log that the caller may read, less the files that were last written before `since`. */
int history_add_store(struct history *history, const char *directory, uint64_t since, struct error *error);
/* "-" is standard input. */
int history_add_file(struct history *history, const char *path, struct error *error);
/* Returns 1 with an event that lasts until the next call, 0 at the end, or a negative errno. */
int history_next(struct history *history, struct event *event, struct error *error);
