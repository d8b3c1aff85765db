/* The hosts that the egress program finds in a connection's bytes. */
#include <criterion/criterion.h>

#include "../fuzz/stream_feed.h"

#define PROXY 3128
#define GET(host) "GET / HTTP/1.1\r\nHost: " host "\r\n\r\n"
#define POST(headers) "POST / HTTP/1.1\r\nHost: a\r\n" headers "\r\n\r\n"
#define CHUNKED POST("Transfer-Encoding: chunked")

struct example {
    uint16_t port;
    const char *bytes, *hosts;
    int result;
};

static void check(uint16_t port, struct blob bytes, const char *hosts, int result)
{
    for (size_t segment = 1; segment <= bytes.size; segment += 1 + segment / 8) {
        AUTO_BUFFER struct buffer found = {0};
        struct net_stream stream;
        stream_start(&stream, port, port == PROXY);
        cr_assert_eq(feed(&stream, bytes.data, bytes.size, segment, &found), result, "%s",
                     (char *)bytes.data);
        cr_assert_str_eq(found.data, hosts, "%s gave %s", (char *)bytes.data, found.data);
    }
}

static void check_all(const struct example *examples, size_t count)
{
    for (const struct example *one = examples; one < examples + count; one++)
        check(one->port, (struct blob){(void *)one->bytes, strlen(one->bytes)}, one->hosts, one->result);
}

Test(net_streams, every_request_gives_its_host)
{
    static const struct example examples[] = {
        {80, GET("A.Example.") GET("b:8080") "\r\n" GET("\t c "), "a.example:80 b:80 c:80 ", STREAM_MORE},
        {80, "OPTIONS * HTTP/1.0\r\nX-Host: x\r\nhOsT:a\r\n\r\n", "a:80 ", STREAM_MORE},
        {80, "GET http://a/x HTTP/1.1\r\nHost: b\r\n\r\n", "a:80 b:80 ", STREAM_MORE},
        {80, POST("Content-Length: 27") GET("x") GET("b"), "a:80 b:80 ", STREAM_MORE},
        {80, CHUNKED "1B;x=y\r\n" GET("x") "\r\n0\r\nHost: x\r\n\r\n" GET("b"), "a:80 b:80 ", STREAM_MORE},
        {80, POST("Upgrade: h2c, TLS/1.2") GET("b"), "a:80 b:80 ", STREAM_MORE},
        {PROXY, "CONNECT a:22 HTTP/1.1\r\nHost: proxy\r\n\r\n", "a:22 ", STREAM_MORE},
        {PROXY, "GET https://a HTTP/1.0\r\n\r\n" GET("b:81") GET("c"), "a:443 b:81 c:80 ", STREAM_MORE},
    };
    check_all(examples, COUNT_OF(examples));
}

Test(net_streams, what_two_servers_could_read_differently_is_refused)
{
    static const char *const after_a_host[] = {
        POST("Host: b"),
        POST("Host : b"),
        POST("X: y\r\n Host: b"),
        POST("X: y\nHost: b"),
        POST("X: y\rHost: b"),
        POST("Content-Length: 1\r\nContent-Length: 2"),
        POST("Content-Length: +1"),
        POST("Content-Length: 1 1"),
        POST("Content-Length:"),
        POST("Content-Length: 18446744073709551617"),
        POST("Content-Length: 1\r\nTransfer-Encoding: chunked"),
        POST("Transfer-Encoding: gzip, chunked"),
        POST("Transfer-Encoding: chun ked"),
        "POST / HTTP/1.0\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n",
        CHUNKED "0x1\r\n",
        CHUNKED "1\r\nab\r\n",
        CHUNKED "1;x=\"\r\n",
        CHUNKED "10000000000000001\r\n",
        GET("a") "CONNECT a:80 HTTP/1.1\r\n\r\n",
        "CONNECT a:80 HTTP/1.1\r\n\r\nbefore the reply",
    };
    static const char *const before_any[] = {
        GET(""),
        GET("a b"),
        GET("a@b"),
        GET("a..b"),
        GET("a:0"),
        GET("a:65536"),
        GET("[::1]"),
        "GET /\r\n",
        "GET  / HTTP/1.1\r\n",
        "GET / HTTP/1.1\r\n\r\n",
        "PRI * HTTP/2.0\r\n",
        "GET http://a?@b/ HTTP/1.1\r\n",
        "GET ftp://a/ HTTP/1.1\r\n",
        "CONNECT a/ HTTP/1.1\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(after_a_host); i++)
        check_all(&(struct example){80, after_a_host[i], "a:80 ", STREAM_BAD}, 1);
    for (size_t i = 0; i < COUNT_OF(before_any); i++)
        check_all(&(struct example){80, before_any[i], "", STREAM_BAD}, 1);
}

Test(net_streams, other_ports_may_speak_other_protocols)
{
    static const struct example examples[] = {
        {22, "SSH-2.0-OpenSSH_9.2p1 Debian\r\n", "", STREAM_OPEN},
        {6379, "GET key\r\n", "", STREAM_OPEN},
        {6379, "*1\r\n$4\r\nPING\r\n", "", STREAM_OPEN},
        {4222, "CONNECT {}\r\n", "", STREAM_OPEN},
        {554, "OPTIONS * RTSP/1.0\r\n", "", STREAM_OPEN},
        {50051, "PRI * HTTP/2.0\r\n", "", STREAM_OPEN},
        {27017, "\x16\x01\x01\x01", "", STREAM_OPEN},
        {8080, GET("a"), "a:8080 ", STREAM_MORE},
        {8080, "GET / HTTP/1.1\nHost: a\n\n", "", STREAM_BAD},
        {PROXY, "\x16\x03\x01", "", STREAM_BAD},
    };
    check_all(examples, COUNT_OF(examples));
}

static int after_reply(uint16_t port, const char *request, unsigned status, const char *next)
{
    AUTO_BUFFER struct buffer hosts = {0};
    struct net_stream stream;
    stream_start(&stream, port, port == PROXY);
    cr_assert_eq(feed(&stream, request, strlen(request), 7, &hosts), STREAM_MORE);
    int result = stream_take_status(&stream, status, true);
    return result == STREAM_MORE ? feed(&stream, next, strlen(next), 7, &hosts) : result;
}

Test(net_streams, only_the_servers_consent_ends_http)
{
    const char *ssh = "SSH-2.0-x\r\n", *connect = "CONNECT a:22 HTTP/1.1\r\n\r\n";
    cr_assert_eq(after_reply(PROXY, connect, 200, ssh), STREAM_OPEN);
    cr_assert_eq(after_reply(PROXY, connect, 407, ssh), STREAM_BAD);
    cr_assert_eq(after_reply(PROXY, connect, 407, connect), STREAM_MORE);
    cr_assert_eq(after_reply(PROXY, "CONNECT a:443 HTTP/1.1\r\n\r\n", 200, ssh), STREAM_BAD);
    cr_assert_eq(after_reply(80, POST("Upgrade: WebSocket"), 101, ssh), STREAM_OPEN);
    cr_assert_eq(after_reply(80, POST("Upgrade: websocket"), 200, ssh), STREAM_BAD);
    cr_assert_eq(after_reply(80, POST("Upgrade: websocket\r\nUpgrade: h2c"), 101, ssh), STREAM_BAD);
    cr_assert_eq(after_reply(80, GET("a") POST("Upgrade: websocket"), 101, ssh), STREAM_BAD);
}

static void check_hello(const char *extensions, size_t size, const char *hosts, int result)
{
    static const uint8_t start[] = {3, 3, [TLS_VERSION_AND_RANDOM] = 0, 0, 2, 0x13, 1, 1, 0};
    size_t length = sizeof start + 2 + size;
    AUTO_BUFFER struct buffer hello = {0};
    buffer_add(&hello, (uint8_t[]){TLS_CLIENT_HELLO, 0, length >> 8, length}, 4);
    buffer_add(&hello, start, sizeof start);
    buffer_add(&hello, (uint8_t[]){size >> 8, size}, 2);
    buffer_add(&hello, extensions, size);

    for (size_t record = 1; record <= hello.length; record++) {
        AUTO_BUFFER struct buffer wire = {0};
        for (size_t at = 0; at < hello.length; at += record) {
            size_t part = hello.length - at < record ? hello.length - at : record;
            buffer_add(&wire, (uint8_t[]){TLS_HANDSHAKE_RECORD, 3, 1, 0, part}, 5);
            buffer_add(&wire, hello.data + at, part);
        }
        buffer_add_text(&wire, "\x14");
        check(PORT_HTTPS, (struct blob){wire.data, wire.length}, hosts, result);
    }
}

#define HELLO(extensions, hosts, result) check_hello(extensions, sizeof(extensions) - 1, hosts, result)
#define NAME(three_bytes) "\0\0\0\10\0\6\0\0\3" three_bytes
#define PADDING "\0\25\0\2\0\0"

Test(net_streams, a_hello_names_exactly_one_host)
{
    HELLO(NAME("X.y"), "x.y:443 ", STREAM_OPEN);
    HELLO(PADDING NAME("xy.") PADDING "\0\27\0\0", "xy:443 ", STREAM_OPEN);
    HELLO(NAME("x.y") PADDING NAME("x.z"), "x.y:443 ", STREAM_BAD);
    HELLO(NAME("x.y") "\0\25\0\3\0\0", "x.y:443 ", STREAM_BAD);
    HELLO("\0\0\0\12\0\10\0\0\1x\0\0\1y", "", STREAM_BAD);
    HELLO(NAME("x\0y"), "", STREAM_BAD);
    HELLO(PADDING, "", STREAM_BAD);
    HELLO("", "", STREAM_BAD);
}
