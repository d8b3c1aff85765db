/* The named pipe that takes one sandbox's events to its `run`. It outlasts a daemon, so the next can go on.
 */
#pragma once

#include "daemon/log/feed.h"
#include "daemon/loop.h"
#include "lib/base/json_bytes.h"

struct event_pipe {
    int fd;
    struct feed *feed;
    struct watch watch;
    json_t *traffic;
    struct buffer trailer;
    watch_handler on_end;
    void *context;
};

/* -ENXIO if it has no reader. `on_end` is called once: the reader is gone, or has been sent the trailer. */
int event_pipe_open(const char *path, watch_handler on_end, void *context, struct event_pipe **pipe,
                    struct error *error);
void event_pipe_close(struct event_pipe *pipe);
/* Ends a line that a killed daemon may have left half written. */
void event_pipe_resume(struct event_pipe *pipe);
/* A `traffic_handler`, for the trailer. */
void event_pipe_add_traffic(void *pipe, const char *host, uint64_t bytes_sent);
/* Sends what is waiting and then the trailer, however long the reader takes. */
void event_pipe_finish(struct event_pipe *pipe);
