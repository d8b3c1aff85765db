#include "daemon/sandbox/event_pipe.h"

#include "lib/base/json_bytes.h"
#include "lib/protocol/control.h"

struct event_pipe {
    int pipe;
    struct feed *feed;
    sd_event_source *source;
    json_t *traffic;
    struct buffer trailer;
    event_pipe_handler on_end;
    void *context;
};

int event_pipe_make_pipe(const char *path, struct error *error)
{
    int reader = mkfifo(path, 0600) < 0 ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return reader < 0 ? fail_system(error, errno, "cannot create %s", path) : reader;
}

/* False once there is nothing more to do. */
static bool drain(struct event_pipe *event_pipe)
{
    int result = feed_flush(event_pipe->feed);
    if (result < 0)
        return result == -EAGAIN;
    ssize_t written = write(event_pipe->pipe, event_pipe->trailer.data, event_pipe->trailer.length);
    if (written < 0)
        return errno == EAGAIN;
    buffer_drop(&event_pipe->trailer, written);
    return event_pipe->trailer.length > 0;
}

static int on_pipe(sd_event_source *source, int, uint32_t events, void *userdata)
{
    struct event_pipe *event_pipe = userdata;
    if (events & EPOLLERR || !drain(event_pipe)) {
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        event_pipe->on_end(event_pipe->context);
    }
    return 0;
}

static int start(sd_event *loop, const char *path, struct event_pipe *event_pipe, struct error *error)
{
    event_pipe->pipe = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    int result = event_pipe->pipe < 0
                     ? -errno
                     : sd_event_add_io(loop, &event_pipe->source, event_pipe->pipe, 0, on_pipe, event_pipe);
    if (result < 0)
        return fail_system(error, result, "cannot write to %s", path);
    return feed_open(loop, event_pipe->pipe, &event_pipe->feed, error);
}

int event_pipe_open(sd_event *loop, const char *path, event_pipe_handler on_end, void *context,
                    struct event_pipe **event_pipe, struct error *error)
{
    struct event_pipe *made = allocate(1, sizeof *made);
    *made = (struct event_pipe){.traffic = json_array(), .on_end = on_end, .context = context};
    int result = start(loop, path, made, error);
    if (result < 0)
        event_pipe_close(made);
    else
        *event_pipe = made;
    return result;
}

void event_pipe_close(struct event_pipe *event_pipe)
{
    if (!event_pipe)
        return;
    feed_close(event_pipe->feed);
    sd_event_source_disable_unref(event_pipe->source);
    close_descriptor(&event_pipe->pipe);
    json_decref(event_pipe->traffic);
    buffer_free(&event_pipe->trailer);
    free(event_pipe);
}

void event_pipe_send(struct event_pipe *event_pipe, const struct event *event, const struct buffer *line)
{
    feed_send(event_pipe->feed, event, line);
}

void event_pipe_resume(struct event_pipe *event_pipe)
{
    feed_send(event_pipe->feed, &(struct event){.kind = KIND_SANDBOX}, &(struct buffer){"\n", 1, 0});
}

void event_pipe_add_traffic(void *event_pipe, const char *host, uint64_t bytes_sent)
{
    json_array_append_new(((struct event_pipe *)event_pipe)->traffic,
                          json_pack("[oI]", json_from_bytes(host), (json_int_t)bytes_sent));
}

void event_pipe_finish(struct event_pipe *event_pipe)
{
    AUTO_FREE char *traffic = json_dumps(event_pipe->traffic, JSON_COMPACT);
    buffer_format(&event_pipe->trailer, "{\"" TRAILER_KEY "\":%s}\n", traffic ?: "[]");
    sd_event_source_set_io_events(event_pipe->source, EPOLLOUT);
}
