/* Whatever a plain reader of the whole ClientHello finds, the byte-wise parser must find, or refuse. */
#include <assert.h>

#include "stream_feed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct span {
    const uint8_t *data;
    size_t size;
};

/* Past the end, `from` and the result have no data. */
static struct span take(struct span *from, size_t size)
{
    if (!from->data || size > from->size)
        return *from = (struct span){0};
    *from = (struct span){from->data + size, from->size - size};
    return (struct span){from->data - size, size};
}

static size_t take_number(struct span *from, size_t width)
{
    size_t number = 0;
    for (struct span bytes = take(from, width); bytes.size; bytes.size--)
        number = number << 8 | *bytes.data++;
    return number;
}

static struct span take_counted(struct span *from, size_t width)
{
    return take(from, take_number(from, width));
}

/* Writes every server name as `feed` would. False if the hello is not all there. */
static bool read_names(struct span input, struct buffer *names)
{
    AUTO_BUFFER struct buffer joined = {0};
    while (take_number(&input, 1) == TLS_HANDSHAKE_RECORD && take(&input, 2).data) {
        struct span record = take_counted(&input, 2);
        buffer_add(&joined, record.data ? (const void *)record.data : "", record.size);
    }
    struct span message = {(uint8_t *)joined.data, joined.length};
    take(&message, 1);
    struct span hello = take_counted(&message, 3);
    if (!hello.data)
        return false;
    take(&hello, TLS_VERSION_AND_RANDOM);
    take_counted(&hello, 1);
    take_counted(&hello, 2);
    take_counted(&hello, 1);
    for (struct span extensions = take_counted(&hello, 2); extensions.size;) {
        size_t type = take_number(&extensions, 2);
        struct span body = take_counted(&extensions, 2);
        for (struct span list = take_counted(&body, 2); type == TLS_SERVER_NAME && take(&list, 1).data;) {
            struct span name = take_counted(&list, 2);
            name.size -= name.size && name.data[name.size - 1] == '.';
            for (size_t at = 0; at < name.size; at++)
                buffer_add(names, &(uint8_t){lower_case(name.data[at])}, 1);
            buffer_add_text(names, ":443 ");
        }
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || data[0] != TLS_HANDSHAKE_RECORD)
        return 0;
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer split = {0};
    AUTO_BUFFER struct buffer expected = {0};
    struct net_stream stream;
    stream_start(&stream, PORT_HTTPS, false);
    int result = feed(&stream, data, size, size, &whole);
    stream_start(&stream, PORT_HTTPS, false);
    int split_result = feed(&stream, data, size, 1 + data[size - 1] % 16, &split);
    assert(result == split_result && !strcmp(whole.data, split.data));
    assert(result != STREAM_OPEN || whole.length);
    if (result != STREAM_BAD && read_names((struct span){data, size}, &expected))
        assert(expected.data && !strcmp(expected.data, whole.data));
    return 0;
}
