/* Segment boundaries change nothing, each host is a plain name, and a web connection never stops being read.
 */
#include <assert.h>

#include "lib/compiled_policy/hosts.h"
#include "net_literal.h"
#include "stream_feed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_literal(const char *name)
{
    struct literal literal = {0};
    for (size_t at = 0; at <= strlen(name); at++)
        literal_step(&literal, name[at]);
    struct in_addr address;
    bool is_address = inet_pton(AF_INET, name, &address) == 1;
    assert(is_address == (literal_kind(&literal) == NAME_ADDRESS));
    assert(!is_address || ntohl(address.s_addr) == literal.address);
    assert(!inet_aton(name, &address) || literal_kind(&literal) != NAME_PLAIN);
}

static void check(const uint8_t *data, size_t size, uint16_t port, bool proxy)
{
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer split = {0};
    struct net_stream stream;
    stream_start(&stream, port, proxy);
    int result = feed(&stream, data, size, size, &whole);
    stream_start(&stream, port, proxy);
    int split_result = feed(&stream, data, size, 1 + data[size - 1] % 16, &split);
    assert(result == split_result && !strcmp(whole.data, split.data));
    if (stream.mode != STREAM_LENIENT) {
        assert(result != STREAM_OPEN);
        assert(whole.length || (!stream.http.had_request && !stream.wait));
    }
    for (char *rest = whole.data, *host; *(host = strsep(&rest, " "));) {
        const char *name = strsep(&host, ":");
        assert(*name && strlen(name) <= HOST_NAME_LENGTH_MAX && strtoul(host, NULL, 10) > 0);
        assert(!name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] && !strstr(name, ".."));
        check_literal(name);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || data[0] == TLS_HANDSHAKE_RECORD)
        return 0;
    check(data, size, PORT_HTTP, false);
    check(data, size, 8080, false);
    check(data, size, 3128, true);
    return 0;
}
