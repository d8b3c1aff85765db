/*
 * usage: bench-exchange serve
 *        bench-exchange lookup ROUNDS NAME
 *        bench-exchange connect|upload|download ROUNDS NAME HELLO [PROXY_PORT]
 *
 * Prints the time of each round, in nanoseconds. The client sends the file HELLO, which the server answers
 * with one byte. The client's next byte says which way the bulk goes, if there is any.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <time.h>

#include "lib/base/path.h"

#define PORT 443
#define BULK_BYTES (16 << 20)

static char block[128 << 10];

static long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static void pour(int fd)
{
    for (long left = BULK_BYTES; left > 0;)
        left -= must(write(fd, block, sizeof block), "write");
    shutdown(fd, SHUT_WR);
}

static void drain(int fd)
{
    while (must(read(fd, block, sizeof block), "read"))
        continue;
}

static _Noreturn void serve(void)
{
    int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    must(bind(listener, (struct sockaddr *)&any, sizeof any), "bind");
    must(listen(listener, SOMAXCONN), "listen");
    for (;;) {
        AUTO_CLOSE int client = must(accept(listener, NULL, NULL), "accept");
        char order = 0;
        if (read(client, block, sizeof block) > 0 && write(client, "", 1) == 1 &&
            read(client, &order, 1) == 1)
            (order == 'd' ? pour : drain)(client);
    }
}

static struct sockaddr_in look_up(const char *name)
{
    struct addrinfo *found;
    int code =
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, &found);
    if (code)
        errx(1, "%s: %s", name, gai_strerror(code));
    struct sockaddr_in address;
    memcpy(&address, found->ai_addr, sizeof address);
    freeaddrinfo(found);
    return address;
}

/* The proxy runs on the server's machine, and is given an address, so that it looks nothing up. */
static void converse(const char *work, struct sockaddr_in server, const struct buffer *hello, int proxy_port)
{
    AUTO_CLOSE int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    server.sin_port = htons(proxy_port ? proxy_port : PORT);
    must(connect(fd, (struct sockaddr *)&server, sizeof server), "connect");
    if (proxy_port) {
        must(dprintf(fd, "CONNECT %s:%d HTTP/1.1\r\n\r\n", inet_ntoa(server.sin_addr), PORT), "write");
        for (long got = 0; got < 4 || memcmp(block + got - 4, "\r\n\r\n", 4) != 0;)
            got += must(read(fd, block + got, 1024) ?: -1, "the proxy's reply");
    }
    must(write(fd, hello->data, hello->length), "write");
    must(read(fd, block, 1) ?: -1, "the server's reply");
    if (!strcmp(work, "connect"))
        return;
    must(write(fd, work, 1), "write");
    if (!strcmp(work, "upload"))
        pour(fd);
    drain(fd);
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "serve"))
        serve();
    AUTO_BUFFER struct buffer hello = {0};
    if (argc < 4 || (argc > 4 && read_regular_file(argv[4], sizeof block, &hello) < 0))
        errx(2, "usage: bench-exchange WORK ROUNDS NAME [HELLO [PROXY_PORT]]");
    struct sockaddr_in server = look_up(argv[3]);
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        if (!strcmp(argv[1], "lookup"))
            look_up(argv[3]);
        else
            converse(argv[1], server, &hello, argc > 5 ? (int)strtol(argv[5], NULL, 10) : 0);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec);
    }
    return 0;
}
