/* Drives the stream parsers as the egress program does, and writes down the hosts that they find. */
#pragma once

#include "lib/base/buffer.h"
#include "net_inspect.h"

/* Adds "name:port " for each host, and gives STREAM_MORE, STREAM_OPEN or STREAM_BAD. */
static inline int feed(struct net_stream *stream, const void *data, size_t size, size_t segment,
                       struct buffer *hosts)
{
    const uint8_t *bytes = data;
    buffer_add_text(hosts, "");
    for (size_t at = 0; at < size;) {
        size_t end = (at / segment + 1) * segment < size ? (at / segment + 1) * segment : size;
        at += stream_skip(stream, end - at);
        int result = at < end ? stream_step(stream, bytes[at++]) : STREAM_MORE;
        if (result == STREAM_HOST)
            buffer_format(hosts, "%s:%u ", stream->name.text, stream->port);
        else if (result != STREAM_MORE)
            return result;
    }
    return STREAM_MORE;
}
