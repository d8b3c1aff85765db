/* Events from a stream of lines, in memory that does not grow with the stream. */
#pragma once

#include "lib/events/event.h"

/* Start with only `fd` set. */
struct reader {
    int fd;
    struct buffer text;
    size_t start;  /* of the next line */
    bool skipping; /* the rest of a line that is too long */
    bool ended;
    uint64_t damaged; /* lines that were no event */
    uint64_t newer;   /* lines of a later format */
};

/* Closes `fd`. */
void reader_clear(struct reader *reader);
/* Reads once, which ends the life of earlier events. Returns zero at the end, or a negative errno. */
ssize_t reader_fill(struct reader *reader);
/* The next event of what has been read, if there is one. */
bool reader_next(struct reader *reader, struct event *event);
