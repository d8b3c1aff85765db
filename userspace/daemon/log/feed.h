/* Lines on their way to one reader (`tail`, `--events`) that may stall. The writer never waits for it. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/events/event.h"

struct feed;

/*
 * Borrows `fd`: a stream socket, a file, or a non-blocking pipe or terminal. The loop may also watch it.
 * For a pipe, ignore SIGPIPE.
 */
int feed_open(sd_event *loop, int fd, struct feed **feed, struct error *error);

/* Passes on some of `lines`, and returns how many bytes, or a negative errno. -EAGAIN waits for `fd`. */
typedef ssize_t (*feed_writer)(int fd, const char *lines, size_t length, void *context);
/* For a reader that wants something other than the lines themselves. */
void feed_set_writer(struct feed *feed, feed_writer writer, void *context);

/* Writes what the reader takes at once, and forgets the rest. */
void feed_close(struct feed *feed);

/*
 * Queues the event's line. When too much is waiting, it is counted instead, and the reader later gets a
 * `lost` event with that count. Critical, exec and life-cycle events have room of their own.
 */
void feed_send(struct feed *feed, const struct event *event, const struct buffer *line);
/* Writes what it can. Returns 0 if nothing is left, -EAGAIN if some is, or why the reader is gone. */
int feed_flush(struct feed *feed);
/* How many events the reader has missed in all. */
uint64_t feed_lost(const struct feed *feed);
