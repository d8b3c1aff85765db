/* Reads events from streams and from the stored log, and filters, counts and exports them. */
#pragma once

#include "lib/events/event.h"

/* Events from a stream of lines, in memory that does not grow with the stream. Start with only `fd` set. */
struct event_reader {
    int fd;
    struct buffer text;
    size_t start;  /* of the next line */
    bool skipping; /* the rest of a line that is too long */
    bool ended;
    uint64_t damaged; /* lines that were no event */
    uint64_t newer;   /* lines of a later format */
};

/* Closes `fd`. */
void reader_clear(struct event_reader *reader);
/* Reads once, which ends the life of earlier events. Returns zero at the end, or a negative errno. */
ssize_t reader_fill(struct event_reader *reader);
/* The next event of what has been read, if there is one. */
bool reader_next(struct event_reader *reader, struct event *event);

/* The copy owns its op, target, rule, exe and detail, and has no other text to use. */
struct event event_keep(const struct event *event);
void event_drop(const struct event *event);
bool event_repeats(const struct event *known, const struct event *event);

/* Stored events, oldest first, from several users' logs or several files. All zeroes is the empty one. */
struct log_merge {
    VECTOR(struct log_merge_source *) sources; /* those with events left, by the time of the next */
    bool started;
    uint64_t damaged; /* as in a reader, for the files that are finished */
    uint64_t newer;
};

void log_merge_clear(struct log_merge *history);
/* Adds each user's log that the caller may read, less the files that were last written before `since`. */
int log_merge_add_store(struct log_merge *history, const char *directory, uint64_t since,
                        struct error *error);
/* "-" is standard input. */
int log_merge_add_file(struct log_merge *history, const char *path, struct error *error);
/* Returns 1 with an event that lasts until the next call, 0 at the end, or a negative errno. */
int log_merge_next(struct log_merge *history, struct event *event, struct error *error);

/* Which events a reader wants. All zeroes wants every one. */
struct filter {
    char sandbox[128]; /* a name or a shell pattern */
    uint32_t kinds;    /* a bit for each */
    uint32_t verdicts;
    enum severity severity; /* the least */
    uint64_t since;         /* nanoseconds since the epoch */
};

/* `option` is "sandbox", "kind", "verdict", "severity" or "since", and `value` is as the user typed it. */
int filter_set(struct filter *filter, const char *option, const char *value, struct error *error);
bool filter_accepts(const struct filter *filter, const struct event *event);

/* Counts by sandbox, rule and target in bounded memory, which is never freed. All zeroes is the empty one. */
struct tally {
    void *tree;
    VECTOR(struct tally_row *) rows;
    size_t bytes;
};

/* Once the table is full, new targets are counted together, so that the totals stay exact. */
void tally_add(struct tally *tally, const struct event *event);
/* A table that shows each rule's busiest targets, or a line of JSON for every row. */
void tally_print(struct tally *tally, bool json, bool colour, FILE *stream);

/* Appends a Detection Finding of OCSF 1.3.0 as a line of JSON. `host` is the event's machine. */
void event_to_ocsf(const struct event *event, const char *host, struct buffer *line);
