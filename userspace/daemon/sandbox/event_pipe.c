#include "daemon/sandbox/event_pipe.h"

#include "lib/protocol/control.h"

int event_pipe_open(const char *path, watch_handler on_end, void *context, struct event_pipe **pipe,
                    struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_system(error, errno, "cannot write to %s", path);
    struct feed *feed;
    TRY(feed_open(event_loop, fd, &feed, error));
    *pipe = allocate(1, sizeof **pipe);
    **pipe = (struct event_pipe){TAKE(fd, -1), feed, .traffic = json_array(), .on_end = on_end,
                                 .context = context};
    /* With no event asked for, only the reader's end is told. */
    watch_descriptor(&(*pipe)->watch, (*pipe)->fd, 0, on_end, context);
    return 0;
}

void event_pipe_close(struct event_pipe *pipe)
{
    if (!pipe)
        return;
    feed_close(pipe->feed);
    watch_stop(&pipe->watch);
    close(pipe->fd);
    json_decref(pipe->traffic);
    buffer_free(&pipe->trailer);
    free(pipe);
}

void event_pipe_resume(struct event_pipe *pipe)
{
    feed_send(pipe->feed, &(struct event){.kind = KIND_SANDBOX}, &(struct buffer){"\n", 1, 0});
}

void event_pipe_add_traffic(void *pipe, const char *host, uint64_t bytes_sent)
{
    json_array_append_new(((struct event_pipe *)pipe)->traffic,
                          json_pack("[oI]", json_from_bytes(host), (json_int_t)bytes_sent));
}

static void send_rest(void *context)
{
    struct event_pipe *pipe = context;
    ssize_t sent = feed_flush(pipe->feed);
    if (sent == 0 && (sent = write(pipe->fd, pipe->trailer.data, pipe->trailer.length)) < 0)
        sent = -errno;
    buffer_drop(&pipe->trailer, MAX(sent, 0));
    if (sent < 0 ? sent != -EAGAIN : !pipe->trailer.length)
        pipe->on_end(pipe->context);
}

void event_pipe_finish(struct event_pipe *pipe)
{
    AUTO_FREE char *traffic = json_dumps(pipe->traffic, JSON_COMPACT);
    buffer_format(&pipe->trailer, "{\"" TRAILER_KEY "\":%s}\n", traffic ?: "[]");
    watch_descriptor(&pipe->watch, pipe->fd, EPOLLOUT, send_rest, pipe);
}
