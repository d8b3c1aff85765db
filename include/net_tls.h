/* The server name of a ClientHello (RFC 8446, 4.1.2; RFC 6066, 3). Every length must add up exactly. */
#pragma once

#include "net_stream.h"

#define TLS_HANDSHAKE_RECORD 22
#define TLS_MAJOR_VERSION 3
#define TLS_RECORD_MAX 16384
#define TLS_CLIENT_HELLO 1
#define TLS_VERSION_AND_RANDOM 34
#define TLS_SERVER_NAME 0

enum tls_field {
    TLS_MESSAGE_TYPE,
    TLS_MESSAGE_LENGTH,
    TLS_SESSION_LENGTH,
    TLS_CIPHERS_LENGTH,
    TLS_COMPRESSION_LENGTH,
    TLS_EXTENSIONS_LENGTH,
    TLS_EXTENSION_TYPE,
    TLS_EXTENSION_LENGTH,
    TLS_NAMES_EXTENSION_LENGTH,
    TLS_NAMES_LENGTH,
    TLS_NAME_TYPE,
    TLS_NAME_LENGTH,
    TLS_NAME,
};

SHARED_FUNCTION void tls_start(struct net_stream *stream)
{
    stream->protocol = PROTOCOL_TLS;
    stream->field = TLS_MESSAGE_TYPE;
    stream->tls.width = 1;
    stream->tls.hello_left = 4;
}

SHARED_FUNCTION int tls_record_header(struct tls_state *tls, __u8 byte)
{
    __u8 at = tls->header_at++;
    if ((at == 0 && byte != TLS_HANDSHAKE_RECORD) || (at == 1 && byte != TLS_MAJOR_VERSION))
        return STREAM_BAD;
    tls->record_length = tls->record_length << 8 | byte;
    if (at < 4)
        return STREAM_MORE;
    tls->header_at = 0;
    tls->record_left = tls->record_length;
    return tls->record_left && tls->record_left <= TLS_RECORD_MAX ? STREAM_MORE : STREAM_BAD;
}

/* After `skip` bytes comes a number of `width` bytes, unless the hello ends there. */
SHARED_FUNCTION int tls_expect(struct net_stream *stream, __u32 skip, enum tls_field field, __u8 width)
{
    if (skip == stream->tls.hello_left && (field == TLS_EXTENSIONS_LENGTH || field == TLS_EXTENSION_TYPE))
        return stream->named || stream->mode == STREAM_LENIENT ? STREAM_OPEN : STREAM_BAD;
    stream->skip = skip;
    stream->field = field;
    stream->tls.width = width;
    return skip + width <= stream->tls.hello_left ? STREAM_MORE : STREAM_BAD;
}

/* The extension must hold one name, and nothing else: servers differ over which of two they use. */
SHARED_FUNCTION int tls_names_field(struct net_stream *stream, __u32 value)
{
    struct tls_state *tls = &stream->tls;
    switch (stream->field) {
    case TLS_NAMES_EXTENSION_LENGTH:
        if (stream->named || value < 6 || value > tls->hello_left)
            return STREAM_BAD;
        tls->name_left = value - 5;
        return tls_expect(stream, 0, TLS_NAMES_LENGTH, 2);
    case TLS_NAMES_LENGTH:
        return value == tls->name_left + 3 ? tls_expect(stream, 0, TLS_NAME_TYPE, 1) : STREAM_BAD;
    case TLS_NAME_TYPE:
        return value == 0 ? tls_expect(stream, 0, TLS_NAME_LENGTH, 2) : STREAM_BAD;
    default:
        return value == tls->name_left ? tls_expect(stream, 0, TLS_NAME, 1) : STREAM_BAD;
    }
}

SHARED_FUNCTION int tls_field(struct net_stream *stream, __u32 value)
{
    switch (stream->field) {
    case TLS_MESSAGE_TYPE:
        stream->recognised = value == TLS_CLIENT_HELLO;
        return stream->recognised ? tls_expect(stream, 0, TLS_MESSAGE_LENGTH, 3) : STREAM_BAD;
    case TLS_MESSAGE_LENGTH:
        stream->tls.hello_left = value;
        return tls_expect(stream, TLS_VERSION_AND_RANDOM, TLS_SESSION_LENGTH, 1);
    case TLS_SESSION_LENGTH:
        return tls_expect(stream, value, TLS_CIPHERS_LENGTH, 2);
    case TLS_CIPHERS_LENGTH:
        return tls_expect(stream, value, TLS_COMPRESSION_LENGTH, 1);
    case TLS_COMPRESSION_LENGTH:
        return tls_expect(stream, value, TLS_EXTENSIONS_LENGTH, 2);
    case TLS_EXTENSIONS_LENGTH:
        return value == stream->tls.hello_left ? tls_expect(stream, 0, TLS_EXTENSION_TYPE, 2) : STREAM_BAD;
    case TLS_EXTENSION_TYPE:
        return tls_expect(stream, 0,
                          value == TLS_SERVER_NAME ? TLS_NAMES_EXTENSION_LENGTH : TLS_EXTENSION_LENGTH, 2);
    case TLS_EXTENSION_LENGTH:
        return tls_expect(stream, value, TLS_EXTENSION_TYPE, 2);
    default:
        return tls_names_field(stream, value);
    }
}

SHARED_FUNCTION int tls_name_byte(struct net_stream *stream, __u8 byte)
{
    if (!stream_add_to_name(stream, byte))
        return STREAM_BAD;
    if (--stream->tls.name_left)
        return STREAM_MORE;
    stream->port = stream->peer_port;
    int result = stream_end_name(stream);
    return tls_expect(stream, 0, TLS_EXTENSION_TYPE, 2) == STREAM_BAD ? STREAM_BAD : result;
}

NET_STEP int tls_step(struct net_stream *stream, __u32 byte)
{
    if (!stream)
        return STREAM_BAD;
    struct tls_state *tls = &stream->tls;
    /* The name was the hello's last field. */
    if (!tls->hello_left)
        return STREAM_OPEN;
    if (!tls->record_left)
        return tls_record_header(tls, byte);
    tls->record_left--;
    tls->hello_left--;
    if (stream->field == TLS_NAME)
        return tls_name_byte(stream, byte);
    __u32 value = stream->number << 8 | (__u8)byte;
    stream->number = --tls->width ? value : 0;
    return tls->width ? STREAM_MORE : tls_field(stream, value);
}
