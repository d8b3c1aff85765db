#include "daemon/log/feed.h"

#define QUEUE_BYTES (1 << 20)
#define BATCH_BYTES (64 << 10)

static void encode_line(const struct event *, const struct buffer *line, struct buffer *queue)
{
    buffer_add(queue, line->data, line->length);
}

static ssize_t write_lines(struct feed *feed, const char *lines, size_t length)
{
    ssize_t written = send(feed->fd, lines, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (written < 0 && errno == ENOTSOCK)
        written = write(feed->fd, lines, length);
    return written < 0 ? -errno : written;
}

static size_t waiting(const struct feed *feed)
{
    return feed->queue.length - feed->written;
}

static void report_loss(struct feed *feed)
{
    if (!feed->unreported || waiting(feed) >= feed->queue_bytes / 2)
        return;
    struct event event = event_lost("deliver", TAKE(feed->unreported, 0), "this reader fell behind");
    AUTO_BUFFER struct buffer line = {0};
    event_to_line(&event, &line);
    feed->encode(&event, &line, &feed->queue);
}

static int write_queue(struct feed *feed)
{
    for (report_loss(feed); waiting(feed); report_loss(feed)) {
        ssize_t written = feed->write(feed, feed->queue.data + feed->written, waiting(feed));
        if (written == -ENOSPC || written == -EDQUOT || written == -EINTR || written == 0)
            return -EAGAIN;
        TRY(written);
        feed->written += written;
    }
    return 0;
}

int feed_flush(struct feed *feed)
{
    if (feed->failure)
        return feed->failure;
    int result = write_queue(feed);
    feed->stalled = result == -EAGAIN;
    feed->failure = feed->stalled ? 0 : result;
    if (!feed->stalled) {
        buffer_free(&feed->queue);
        feed->written = 0;
    } else if (feed->written > waiting(feed)) {
        buffer_drop(&feed->queue, TAKE(feed->written, 0));
    }
    if (feed->writable)
        sd_event_source_set_enabled(feed->writable, feed->stalled ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
    return result;
}

void feed_send(struct feed *feed, const struct event *event, const struct buffer *line)
{
    if (feed->failure)
        return;
    if (waiting(feed) >= (event_is_rare(event) ? 2 : 1) * feed->queue_bytes) {
        feed->unreported += event->count;
        feed->lost += event->count;
    } else {
        feed->encode(event, line, &feed->queue);
    }
    if (!feed->stalled && waiting(feed) >= BATCH_BYTES)
        feed_flush(feed);
    /* Nothing says when a full disk has room again, so a file is tried with each batch. */
    else if (!feed->stalled || !feed->writable)
        sd_event_source_set_enabled(feed->soon, SD_EVENT_ONESHOT);
}

static int on_soon(sd_event_source *, void *feed)
{
    feed_flush(feed);
    return 0;
}

static int on_writable(sd_event_source *source, int, uint32_t, void *feed)
{
    return on_soon(source, feed);
}

int feed_open(sd_event *loop, int fd, struct feed **feed, struct error *error)
{
    struct feed *made = allocate(1, sizeof *made);
    *made = (struct feed){.encode = encode_line, .write = write_lines, .queue_bytes = QUEUE_BYTES};
    /* A loop watches each descriptor only once, and the caller may be watching this one. */
    made->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    int result = made->fd < 0 ? -errno : sd_event_add_defer(loop, &made->soon, on_soon, made);
    if (result >= 0)
        result = sd_event_add_io(loop, &made->writable, made->fd, EPOLLOUT, on_writable, made);
    if (result < 0 && result != -EPERM) {
        feed_close(made);
        return fail_system(error, result, "cannot send events");
    }
    *feed = made;
    return 0;
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    feed_flush(feed);
    sd_event_source_disable_unref(feed->soon);
    sd_event_source_disable_unref(feed->writable);
    close_descriptor(&feed->fd);
    buffer_free(&feed->queue);
    free(feed);
}
