/* Splits a stream into lines, and reads each as an event. */
#include "client/events/events.h"

#define READ_BYTES (64 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void reader_clear(struct event_reader *reader)
{
    close_descriptor(&reader->fd);
    buffer_free(&reader->text);
    reader->start = 0;
}

ssize_t reader_fill(struct event_reader *reader)
{
    struct buffer *text = &reader->text;
    buffer_drop(text, TAKE(reader->start, 0));
    if (text->length > EVENT_LINE_MAX) {
        reader->damaged += !reader->skipping;
        reader->skipping = true;
        buffer_cut(text, 0);
    }
    ssize_t size = TEMP_FAILURE_RETRY(read(reader->fd, buffer_room(text, READ_BYTES), READ_BYTES));
    if (size < 0)
        return -errno;
    buffer_cut(text, text->length + (size_t)size);
    reader->ended = size == 0;
    return size;
}

bool reader_next(struct event_reader *reader, struct event *event)
{
    while (reader->start < reader->text.length) {
        char *line = reader->text.data + reader->start;
        size_t length = reader->text.length - reader->start;
        const char *newline = memchr(line, '\n', length);
        if (!newline && !reader->ended)
            return false;
        length = newline ? (size_t)(newline - line) + 1 : length;
        reader->start += length;
        if (TAKE(reader->skipping, false) || (*line != '{' && strspn(line, " \t\r\n") >= length))
            continue;
        size_t mark = strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0 : strlen(BYTE_ORDER_MARK);
        int result = event_from_line(line + mark, length - mark, event);
        if (result == 0)
            return true;
        reader->newer += result == -EPROTONOSUPPORT;
        reader->damaged += result != -EPROTONOSUPPORT;
    }
    return false;
}
