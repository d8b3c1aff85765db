/*
 * The hosts of every HTTP/1 request on a connection (RFC 9112). It follows each body to its end, because
 * the next request may name another host. Whatever two servers could frame differently is refused.
 */
#pragma once

#include "net_stream.h"

/* Stands for CR LF. Either of the two is refused alone. */
#define HTTP_LINE_END 256
#define HTTP_DIGITS_MAX 15

enum http_field {
    HTTP_METHOD,
    HTTP_SCHEME,
    HTTP_TARGET_NAME,
    HTTP_TARGET_PORT,
    HTTP_PATH,
    HTTP_VERSION,
    HTTP_HEADER,
    HTTP_HOST_NAME,
    HTTP_HOST_PORT,
    HTTP_LENGTH,
    HTTP_ENCODING,
    HTTP_UPGRADE,
    HTTP_OTHER_VALUE,
    HTTP_CHUNK_SIZE,
    HTTP_CHUNK_EXTENSION,
    HTTP_CHUNK_END,
    HTTP_TRAILER,
};

SHARED_FUNCTION int http_word_equals(const struct http_state *http, const char *text, __u32 length)
{
    __u32 difference = http->word_length ^ length;
#ifdef __bpf__
#pragma unroll
#endif
    for (__u32 at = 0; at < length; at++)
        difference |= http->word[at] ^ (__u8)text[at];
    return !difference;
}

#define http_word_is(stream, text) http_word_equals(&(stream)->http, text, sizeof(text) - 1)

/* A word that fills the buffer equals none that is looked for. */
SHARED_FUNCTION int http_add_to_word(struct http_state *http, __u8 byte)
{
    __u8 length = http->word_length;
    http->word[length % STREAM_WORD_BYTES] = lower_case(byte);
    http->word_length = length + (length < STREAM_WORD_BYTES);
    return STREAM_MORE;
}

SHARED_FUNCTION int http_is_token(__u32 byte)
{
    /* One bit for each of the bytes that RFC 9110 calls tchar. */
    return byte < 128 && ((byte < 64 ? 0x03ff6cfa00000000ULL : 0x57ffffffc7fffffeULL) >> (byte & 63) & 1);
}

SHARED_FUNCTION int http_expect(struct net_stream *stream, enum http_field field)
{
    stream->field = field;
    stream->number = 0;
    stream->http.word_length = stream->http.digits = stream->http.value_ended = 0;
    return STREAM_MORE;
}

SHARED_FUNCTION int http_add_digit(struct net_stream *stream, __u32 byte, __u32 base)
{
    __u32 letter = (byte | 0x20) - 'a';
    __u32 digit = byte - '0' < 10 ? byte - '0' : letter < 6 ? letter + 10 : base;
    stream->number = stream->number * base + digit;
    return digit < base && ++stream->http.digits <= HTTP_DIGITS_MAX ? STREAM_MORE : STREAM_BAD;
}

SHARED_FUNCTION int http_expect_name(struct net_stream *stream, enum http_field field)
{
    stream_clear_name(stream);
    return http_expect(stream, field);
}

/* One byte of "name[:port]". In the list of fields, each port follows its name. */
NET_STEP int http_authority_byte(struct net_stream *stream, __u32 byte)
{
    if (!stream)
        return STREAM_BAD;
    if (stream->field == HTTP_TARGET_PORT || stream->field == HTTP_HOST_PORT)
        return http_add_digit(stream, byte, 10);
    if (byte == ':')
        return http_expect(stream, stream->field + 1);
    return stream_add_to_name(stream, byte) ? STREAM_MORE : STREAM_BAD;
}

/* A port that was given replaces `stream->port` if a proxy will act on it. */
NET_STEP int http_end_authority(struct net_stream *stream, int port_counts, int next)
{
    if (!stream)
        return STREAM_BAD;
    if (stream->field == HTTP_TARGET_PORT || stream->field == HTTP_HOST_PORT) {
        if (!stream->number || stream->number > 0xffff)
            return STREAM_BAD;
        if (port_counts)
            stream->port = stream->number;
    }
    http_expect(stream, next);
    return stream_end_name(stream);
}

SHARED_FUNCTION int http_method(struct net_stream *stream, __u32 byte)
{
    struct http_state *http = &stream->http;
    if (http_is_token(byte))
        return http_add_to_word(http, byte);
    if (byte == HTTP_LINE_END && !http->word_length)
        return STREAM_MORE;
    if (byte != ' ' || !http->word_length)
        return STREAM_BAD;
    http->request = (struct http_request){.is_connect = http_word_is(stream, "connect")};
    stream->forwarded = stream->mode == STREAM_PROXY;
    stream->port = stream->forwarded ? PORT_HTTP : stream->peer_port;
    if (!http->request.is_connect)
        return http_expect(stream, HTTP_SCHEME);
    stream->port = PORT_HTTPS;
    /* The reply to an earlier request could be taken for the one that opens the tunnel. */
    return http->had_request ? STREAM_BAD : http_expect_name(stream, HTTP_TARGET_NAME);
}

SHARED_FUNCTION int http_scheme(struct net_stream *stream, __u32 byte)
{
    if (!stream->http.word_length && (byte == '/' || byte == '*'))
        return http_expect(stream, HTTP_PATH);
    if (byte <= ' ' || byte == HTTP_LINE_END || stream->http.word_length >= sizeof "https://")
        return STREAM_BAD;
    http_add_to_word(&stream->http, byte);
    if (http_word_is(stream, "http://") || http_word_is(stream, "ws://"))
        stream->port = PORT_HTTP;
    else if (http_word_is(stream, "https://"))
        stream->port = PORT_HTTPS;
    else
        return STREAM_MORE;
    return http_expect_name(stream, HTTP_TARGET_NAME);
}

SHARED_FUNCTION int http_target(struct net_stream *stream, __u32 byte)
{
    if (byte == HTTP_LINE_END)
        return STREAM_BAD;
    if (byte != ' ' && (byte != '/' || stream->http.request.is_connect))
        return http_authority_byte(stream, byte);
    stream->http.request.has_target = stream->forwarded = 1;
    return http_end_authority(stream, 1, byte == ' ' ? HTTP_VERSION : HTTP_PATH);
}

SHARED_FUNCTION int http_version(struct net_stream *stream, __u32 byte)
{
    if (byte == HTTP_LINE_END) {
        stream->http.request.is_old = http_word_is(stream, "http/1.0");
        if (!stream->http.request.is_old && !http_word_is(stream, "http/1.1"))
            return STREAM_BAD;
        return http_expect(stream, HTTP_HEADER);
    }
    http_add_to_word(&stream->http, byte);
    stream->recognised |= http_word_is(stream, "http/1.");
    return stream->http.word_length < sizeof "http/1.1" ? STREAM_MORE : STREAM_BAD;
}

NET_STEP int http_request_line(struct net_stream *stream, __u32 byte)
{
    if (!stream)
        return STREAM_BAD;
    switch (stream->field) {
    case HTTP_METHOD:
        return http_method(stream, byte);
    case HTTP_SCHEME:
        return http_scheme(stream, byte);
    case HTTP_PATH:
        if (byte == ' ')
            return http_expect(stream, HTTP_VERSION);
        return byte > ' ' && byte != HTTP_LINE_END ? STREAM_MORE : STREAM_BAD;
    case HTTP_VERSION:
        return http_version(stream, byte);
    default:
        return http_target(stream, byte);
    }
}

SHARED_FUNCTION int http_end_head(struct net_stream *stream)
{
    const struct http_request *request = &stream->http.request;
    if (!request->has_host && !request->has_target && stream->mode != STREAM_LENIENT)
        return STREAM_BAD;
    if (request->is_chunked && (request->has_length || request->is_old))
        return STREAM_BAD;
    if (request->is_connect) {
        stream->wait = WAIT_TUNNEL;
        return request->is_chunked || request->body_length ? STREAM_BAD : http_expect(stream, HTTP_METHOD);
    }
    /* Only for the first request is it certain which reply is its own. */
    if (request->wants_websocket && !request->wants_other && !stream->http.had_request)
        stream->wait = WAIT_WEBSOCKET;
    stream->http.had_request = 1;
    stream->skip = request->body_length;
    return http_expect(stream, request->is_chunked ? HTTP_CHUNK_SIZE : HTTP_METHOD);
}

NET_STEP int http_header_name(struct net_stream *stream, __u32 byte)
{
    if (!stream)
        return STREAM_BAD;
    struct http_request *request = &stream->http.request;
    if (http_is_token(byte))
        return http_add_to_word(&stream->http, byte);
    if (!stream->http.word_length)
        return byte == HTTP_LINE_END ? http_end_head(stream) : STREAM_BAD;
    if (byte != ':')
        return STREAM_BAD;
    /* With CONNECT, some clients give the proxy's own name, and no proxy heeds it. */
    if (http_word_is(stream, "host") && !request->is_connect)
        return request->has_host++ ? STREAM_BAD : http_expect_name(stream, HTTP_HOST_NAME);
    if (http_word_is(stream, "content-length"))
        return request->has_length++ ? STREAM_BAD : http_expect(stream, HTTP_LENGTH);
    if (http_word_is(stream, "transfer-encoding"))
        return request->is_chunked++ ? STREAM_BAD : http_expect(stream, HTTP_ENCODING);
    return http_expect(stream, http_word_is(stream, "upgrade") ? HTTP_UPGRADE : HTTP_OTHER_VALUE);
}

SHARED_FUNCTION int http_end_value(struct net_stream *stream)
{
    struct http_request *request = &stream->http.request;
    switch (stream->field) {
    case HTTP_HOST_NAME:
    case HTTP_HOST_PORT:
        return http_end_authority(stream, stream->forwarded && !request->has_target, HTTP_HEADER);
    case HTTP_LENGTH:
        request->body_length = stream->number;
        return stream->http.digits ? http_expect(stream, HTTP_HEADER) : STREAM_BAD;
    case HTTP_ENCODING:
        return http_word_is(stream, "chunked") ? http_expect(stream, HTTP_HEADER) : STREAM_BAD;
    default:
        if (http_word_is(stream, "websocket"))
            request->wants_websocket = 1;
        else
            request->wants_other = 1;
        return http_expect(stream, HTTP_HEADER);
    }
}

/* Of a header that matters. It is one word, with blanks around it. */
NET_STEP int http_header_value(struct net_stream *stream, __u32 byte)
{
    if (!stream)
        return STREAM_BAD;
    struct http_state *http = &stream->http;
    if (byte == HTTP_LINE_END)
        return http_end_value(stream);
    int is_host = stream->field <= HTTP_HOST_PORT;
    if (byte == ' ' || byte == '\t') {
        http->value_ended = is_host ? stream->name.length > 0 : http->digits || http->word_length;
        return STREAM_MORE;
    }
    if (http->value_ended && stream->field != HTTP_UPGRADE)
        return STREAM_BAD;
    http->request.wants_other |= http->value_ended;
    if (is_host)
        return http_authority_byte(stream, byte);
    return stream->field == HTTP_LENGTH ? http_add_digit(stream, byte, 10) : http_add_to_word(http, byte);
}

NET_STEP int http_chunk(struct net_stream *stream, __u32 byte)
{
    if (!stream)
        return STREAM_BAD;
    if (stream->field == HTTP_CHUNK_END)
        return byte == HTTP_LINE_END ? http_expect(stream, HTTP_CHUNK_SIZE) : STREAM_BAD;
    if (stream->field == HTTP_TRAILER) {
        if (byte == HTTP_LINE_END)
            return http_expect(stream, stream->http.word_length ? HTTP_TRAILER : HTTP_METHOD);
        return stream->http.word_length || http_is_token(byte) ? http_add_to_word(&stream->http, byte)
                                                               : STREAM_BAD;
    }
    if (byte == HTTP_LINE_END && stream->http.digits) {
        stream->skip = stream->number;
        return http_expect(stream, stream->skip ? HTTP_CHUNK_END : HTTP_TRAILER);
    }
    if (byte == ';' && stream->http.digits)
        stream->field = HTTP_CHUNK_EXTENSION;
    if (stream->field == HTTP_CHUNK_EXTENSION)
        return byte == '"' ? STREAM_BAD : STREAM_MORE;
    return http_add_digit(stream, byte, 16);
}

NET_STEP int http_step(struct net_stream *stream, __u32 byte)
{
    if (!stream || stream->wait == WAIT_TUNNEL || !byte || stream->http.after_return != (byte == '\n'))
        return STREAM_BAD;
    stream->http.after_return = byte == '\r';
    if (byte == '\r')
        return STREAM_MORE;
    if (byte == '\n')
        byte = HTTP_LINE_END;
    if (stream->field == HTTP_OTHER_VALUE)
        return byte == HTTP_LINE_END ? http_expect(stream, HTTP_HEADER) : STREAM_MORE;
    if (stream->field <= HTTP_VERSION)
        return http_request_line(stream, byte);
    if (stream->field == HTTP_HEADER)
        return http_header_name(stream, byte);
    return stream->field < HTTP_CHUNK_SIZE ? http_header_value(stream, byte) : http_chunk(stream, byte);
}
