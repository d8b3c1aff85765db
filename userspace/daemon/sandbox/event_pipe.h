/* The named pipe that takes one sandbox's events to its `run`. It outlasts a daemon, so the next can go on.
 */
#pragma once

#include "daemon/log/feed.h"
#include "daemon/walls/enforcer.h"

#define EVENT_PIPE_SUFFIX ".events"

struct event_pipe;

/* Called once: the reader is gone, or has been sent the trailer. */
typedef void (*event_pipe_handler)(void *context);

/* Returns the reading end of a new pipe. */
int event_pipe_make_pipe(const char *path, struct error *error);
/* -ENXIO if the pipe has no reader. */
int event_pipe_open(sd_event *loop, const char *path, event_pipe_handler on_end, void *context,
                    struct event_pipe **event_pipe, struct error *error);
void event_pipe_close(struct event_pipe *event_pipe);

void event_pipe_send(struct event_pipe *event_pipe, const struct event *event, const struct buffer *line);
/* Ends a line that a killed daemon may have left half written. */
void event_pipe_resume(struct event_pipe *event_pipe);
/* A `traffic_handler`, for the trailer. */
void event_pipe_add_traffic(void *event_pipe, const char *host, uint64_t bytes_sent);
/* Sends what is waiting and then the trailer, however long the reader takes. */
void event_pipe_finish(struct event_pipe *event_pipe);
