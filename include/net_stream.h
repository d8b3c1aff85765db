/*
 * Finds the hosts that a client names in the bytes it sends. The parsers take one byte at a time and keep
 * all that they know here, so it does not matter where segments and records end.
 */
#pragma once

#include "net_rule.h"

enum stream_result {
    STREAM_MORE,
    STREAM_HOST, /* `name` and `port` are to be checked before this byte may leave */
    STREAM_OPEN, /* nothing that follows can name a host */
    STREAM_BAD,
};

enum stream_mode {
    STREAM_LENIENT, /* may be any protocol, and need name no host */
    STREAM_WEB,     /* must be TLS or HTTP, and name a host */
    STREAM_PROXY,   /* must be HTTP */
};

enum stream_protocol {
    PROTOCOL_UNKNOWN,
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
};

/* Why the status of the server's next reply matters. */
enum stream_wait {
    WAIT_NONE,
    WAIT_TUNNEL,
    WAIT_WEBSOCKET,
};

#define STREAM_WORD_BYTES 32

struct tls_state {
    __u32 hello_left;
    __u32 name_left;
    __u16 record_left;
    __u16 record_length;
    __u8 header_at;
    __u8 width; /* bytes still to come of the number being read */
};

struct http_request {
    __u64 body_length;
    __u8 is_connect;
    __u8 is_old; /* HTTP/1.0 */
    __u8 has_target;
    __u8 has_host;
    __u8 has_length;
    __u8 is_chunked;
    __u8 wants_websocket;
    __u8 wants_other;
};

struct http_state {
    struct http_request request;
    __u8 word[STREAM_WORD_BYTES];
    __u8 word_length;
    __u8 digits;
    __u8 after_return;
    __u8 value_ended;
    __u8 had_request; /* other than CONNECT */
};

struct net_stream {
    __u64 skip; /* bytes that need not be seen */
    __u64 number;
    __u16 peer_port;
    __u16 port;
    __u8 mode;
    __u8 protocol;
    __u8 field;
    __u8 recognised; /* the protocol is certain, so a fault is no sign of another one */
    __u8 named;
    __u8 forwarded; /* the name is a proxy's target, not the peer's own */
    __u8 wait;
    struct tls_state tls;
    struct http_state http;
    struct host_name name;
};

SHARED_FUNCTION void stream_clear_name(struct net_stream *stream)
{
    __builtin_memset(&stream->name, 0, sizeof stream->name);
}

/* False if the name cannot go on with this byte. */
NET_STEP int stream_add_to_name(struct net_stream *stream, __u32 byte)
{
    if (!stream)
        return 0;
    __u64 length = stream->name.length;
    byte = lower_case(byte);
    if (length > HOST_NAME_LENGTH_MAX)
        return 0;
    if (byte == '.' ? !length || stream->name.text[(length - 1) & 255] == '.' : !is_label_byte(byte))
        return 0;
    stream->name.text[length & 255] = (char)byte;
    stream->name.length = length + 1;
    return 1;
}

NET_STEP int stream_end_name(struct net_stream *stream)
{
    if (!stream || !stream->name.length)
        return STREAM_BAD;
    char *last = &stream->name.text[(stream->name.length - 1) & 255];
    if (*last == '.') {
        *last = '\0';
        stream->name.length--;
    }
    stream->named = stream->recognised = 1;
    return stream->name.length > HOST_NAME_LENGTH_MAX ? STREAM_BAD : STREAM_HOST;
}
