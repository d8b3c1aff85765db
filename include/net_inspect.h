/* Picks the parser for a stream, and feeds it. The kernel and the fuzzers both start here. */
#pragma once

#include "net_http.h"
#include "net_tls.h"

#define HTTP_SWITCHING_PROTOCOLS 101

SHARED_FUNCTION void stream_start(struct net_stream *stream, __u16 port, int proxy)
{
    __builtin_memset(stream, 0, sizeof *stream);
    stream->peer_port = port;
    stream->mode = proxy ? STREAM_PROXY : is_web_port(port) ? STREAM_WEB : STREAM_LENIENT;
}

/* Passes over as many of the next `available` bytes as need not be seen, and says how many that is. */
SHARED_FUNCTION __u32 stream_skip(struct net_stream *stream, __u32 available)
{
    __u32 count = stream->skip < available ? stream->skip : available;
    if (stream->protocol == PROTOCOL_TLS) {
        count = count < stream->tls.record_left ? count : stream->tls.record_left;
        stream->tls.record_left -= count;
        stream->tls.hello_left -= count;
    }
    stream->skip -= count;
    return count;
}

/* Takes a byte that stream_skip would not pass over. */
SHARED_FUNCTION int stream_step(struct net_stream *stream, __u8 byte)
{
    if (stream->protocol == PROTOCOL_UNKNOWN) {
        stream->protocol = PROTOCOL_HTTP;
        if (byte == TLS_HANDSHAKE_RECORD && stream->mode != STREAM_PROXY)
            tls_start(stream);
    }
    int result = stream->protocol == PROTOCOL_TLS ? tls_step(stream, byte) : http_step(stream, byte);
    return result == STREAM_BAD && stream->mode == STREAM_LENIENT && !stream->recognised ? STREAM_OPEN
                                                                                         : result;
}

/* Takes the status for which `wait` was set. `by_name` is false if a tunnel's target was an address. */
SHARED_FUNCTION int stream_take_status(struct net_stream *stream, __u32 status, int by_name)
{
    __u8 wait = stream->wait;
    stream->wait = WAIT_NONE;
    if (wait == WAIT_WEBSOCKET)
        return status == HTTP_SWITCHING_PROTOCOLS ? STREAM_OPEN : STREAM_MORE;
    if (wait != WAIT_TUNNEL || status / 100 != 2)
        return STREAM_MORE;
    stream_start(stream, stream->port, 0);
    return by_name ? STREAM_MORE : STREAM_OPEN;
}
