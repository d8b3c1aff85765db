/* Events on their way to one reader (`tail`, `--events`, the journal). The writer never waits for it. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/events/event.h"

struct feed {
    int fd;
    /* These three suit a reader of lines. Another kind of reader replaces them. */
    void (*encode)(const struct event *event, const struct buffer *line, struct buffer *queue);
    ssize_t (*write)(struct feed *feed, const char *bytes, size_t length); /* -EAGAIN waits for `fd` */
    size_t queue_bytes;        /* how much may wait; rare events may fill as much again */
    sd_event_source *soon;     /* writes once for all the events of one turn of the loop */
    sd_event_source *writable; /* NULL for a file */
    struct buffer queue;
    size_t written; /* of the queue */
    uint64_t unreported;
    uint64_t lost; /* how many events the reader has missed in all */
    bool stalled;
    int failure;
    struct sockaddr_un journal_address;
};

/*
 * Borrows `fd`: a stream socket, a file, or a non-blocking pipe or terminal. The loop may also watch it.
 * For a pipe, ignore SIGPIPE.
 */
int feed_open(sd_event *loop, int fd, struct feed **feed, struct error *error);
/* Writes what the reader takes at once, and forgets the rest. */
void feed_close(struct feed *feed);
/* Queues the event. When too much is waiting, it is counted instead, and the reader later gets a `lost`
 * event. */
void feed_send(struct feed *feed, const struct event *event, const struct buffer *line);
/* Writes what it can. Returns 0 if nothing is left, -EAGAIN if some is, or why the reader is gone. */
int feed_flush(struct feed *feed);

/* Nobody need be listening at `socket_path`. */
int journal_open(sd_event *loop, const char *socket_path, struct feed **feed, struct error *error);
/* False on a machine with no journal, which loses nothing by that. */
bool journal_connect(struct feed *feed);
