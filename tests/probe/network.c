/*
 * Internet sockets. The verbs act on the socket that was made or accepted last. A host is an address, or a
 * name that is looked up in DNS. Bytes are written in hexadecimal.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <resolv.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "probe.h"

#define BYTES_MAX 32768
#define PATIENCE_MILLISECONDS 60000

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    };
};

static int current = -1;
static struct endpoint sender;
static unsigned char bytes[BYTES_MAX];

/* The test's name servers end their replies with the address. */
static int look_up(const char *name, struct in_addr *address)
{
    int length = res_search(name, ns_c_in, ns_t_a, bytes, sizeof bytes);
    if (length < 0)
        return h_errno == TRY_AGAIN ? -EAGAIN : -ENOENT;
    memcpy(address, bytes + length - sizeof *address, sizeof *address);
    return 0;
}

static int parse_endpoint(char **words, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){.ipv6 = {AF_INET6, .sin6_port = htons(number(words[1]))}};
    if (inet_pton(AF_INET6, words[0], &endpoint->ipv6.sin6_addr) == 1)
        return 0;
    endpoint->any.sa_family = AF_INET;
    return inet_pton(AF_INET, words[0], &endpoint->ipv4.sin_addr)
               ? 0
               : look_up(words[0], &endpoint->ipv4.sin_addr);
}

#define ENDPOINT(name, words)                                                                                \
    struct endpoint name;                                                                                    \
    int name##_result = parse_endpoint(words, &name);                                                        \
    if (name##_result < 0)                                                                                   \
    return name##_result

static size_t parse_bytes(const char *hex)
{
    size_t size = 0;
    for (; size < sizeof bytes && hex[2 * size]; size++)
        bytes[size] = strtoul((char[]){hex[2 * size], hex[2 * size + 1], 0}, NULL, 16);
    return size;
}

static int replace_socket(int fd)
{
    TRY(fd);
    close_descriptor(&current);
    current = fd;
    setsockopt(current, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(current, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return 0;
}

static int wait_for_input(void)
{
    return TRY(poll(&(struct pollfd){current, POLLIN, 0}, 1, PATIENCE_MILLISECONDS)) ? 0 : -ETIME;
}

/* NAME: says its IPv4 address. */
VERB(net_resolve, 1)
{
    struct in_addr address;
    int result = look_up(arguments[0], &address);
    if (result == 0)
        say("%s", inet_ntoa(address));
    return result;
}

/* FAMILY TYPE [PROTOCOL] */
VERB(net_socket, 2)
{
    return replace_socket(
        socket(number(arguments[0]), number(arguments[1]), arguments[2] ? number(arguments[2]) : 0));
}

/* Leaves the socket open, and no longer the one acted on. */
VERB(net_keep, 0)
{
    current = -1;
    return 0;
}

/* LEVEL NAME BYTES */
VERB(net_option, 3)
{
    return outcome(
        setsockopt(current, number(arguments[0]), number(arguments[1]), bytes, parse_bytes(arguments[2])));
}

/* HOST PORT */
VERB(net_connect, 2)
{
    ENDPOINT(peer, arguments);
    return outcome(connect(current, &peer.any, sizeof peer));
}

VERB(net_disconnect, 0)
{
    return outcome(connect(current, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
}

/* HOST PORT: connects a new TCP socket. */
VERB(net_dial, 2)
{
    ENDPOINT(peer, arguments);
    int result = replace_socket(socket(peer.any.sa_family, SOCK_STREAM, 0));
    return result < 0 ? result : outcome(connect(current, &peer.any, sizeof peer));
}

/* HOST PORT [udp] */
VERB(net_listen, 2)
{
    ENDPOINT(own, arguments);
    int result = replace_socket(socket(own.any.sa_family, arguments[2] ? SOCK_DGRAM : SOCK_STREAM, 0));
    if (result < 0)
        return result;
    TRY(bind(current, &own.any, sizeof own));
    return arguments[2] ? 0 : outcome(listen(current, SOMAXCONN));
}

/* Closes the listener. */
VERB(net_accept, 0)
{
    int result = wait_for_input();
    return result < 0 ? result : replace_socket(accept(current, NULL, NULL));
}

/* BYTES...: each in a segment of its own. */
VERB(net_send, 1)
{
    for (; *arguments; arguments++)
        TRY(send(current, bytes, parse_bytes(*arguments), MSG_NOSIGNAL | MSG_EOR));
    return 0;
}

/* BYTES HOST PORT [FLAGS] */
VERB(net_send_to, 3)
{
    ENDPOINT(peer, arguments + 1);
    int flags = MSG_NOSIGNAL | (arguments[3] ? number(arguments[3]) : 0);
    return outcome(sendto(current, bytes, parse_bytes(arguments[0]), flags, &peer.any, sizeof peer));
}

/* BYTES: to the sender of the last datagram. */
VERB(net_reply, 1)
{
    return outcome(sendto(current, bytes, parse_bytes(arguments[0]), 0, &sender.any, sizeof sender));
}

/* BYTES: the last of them is urgent. */
VERB(net_send_urgent, 1)
{
    return outcome(send(current, bytes, parse_bytes(arguments[0]), MSG_NOSIGNAL | MSG_OOB));
}

/* BYTES HOST PORT SOURCE: a datagram that bears another of this machine's IPv4 addresses. */
VERB(net_send_as, 4)
{
    ENDPOINT(peer, arguments + 1);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in_pktinfo))] = {0};
    struct cmsghdr *header = (struct cmsghdr *)control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof(struct in_pktinfo)), IPPROTO_IP, IP_PKTINFO};
    inet_pton(AF_INET, arguments[3], &((struct in_pktinfo *)CMSG_DATA(header))->ipi_spec_dst);
    struct iovec content = {bytes, parse_bytes(arguments[0])};
    return outcome(
        sendmsg(current, &(struct msghdr){&peer, sizeof peer, &content, 1, control, sizeof control, 0}, 0));
}

/* BYTES: from pages that this process could still change. */
VERB(net_send_file, 1)
{
    AUTO_CLOSE int file = TRY(memfd_create("bytes", 0));
    size_t size = TRY(write(file, bytes, parse_bytes(arguments[0])));
    return outcome(sendfile(current, file, &(off_t){0}, size));
}

VERB(net_send_zero_copy, 1)
{
    TRY(setsockopt(current, SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int)));
    return outcome(send(current, bytes, parse_bytes(arguments[0]), MSG_NOSIGNAL | MSG_ZEROCOPY));
}

/* Says, in hexadecimal, the start of what one read gives. ENODATA at the end of the stream. */
VERB(net_receive, 0)
{
    /* A zero-copy notice would end a poll. */
    const struct timeval patience = {PATIENCE_MILLISECONDS / 1000, 0};
    TRY(setsockopt(current, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
    size_t size = TRY(recvfrom(current, bytes, sizeof bytes, 0, &sender.any, &(socklen_t){sizeof sender}));
    char hex[4000] = "";
    for (size_t at = 0; at < size && 2 * at + 2 < sizeof hex; at++)
        snprintf(hex + 2 * at, 3, "%02x", bytes[at]);
    say("%s", hex);
    return size ? 0 : -ENODATA;
}

/* Says who sent the last datagram, or else who the peer is. */
VERB(net_peer, 0)
{
    struct endpoint peer = sender;
    getpeername(current, &peer.any, &(socklen_t){sizeof peer});
    char text[INET6_ADDRSTRLEN];
    const void *address = peer.any.sa_family == AF_INET ? (void *)&peer.ipv4.sin_addr : &peer.ipv6.sin6_addr;
    say("%s %u", inet_ntop(peer.any.sa_family, address, text, sizeof text), ntohs(peer.ipv4.sin_port));
    return 0;
}

/* COUNT: sends that many bytes, and waits until the peer has read them all and closed. */
VERB(net_pour, 1)
{
    memset(bytes, 0, sizeof bytes);
    for (long left = number(arguments[0]); left > 0;)
        left -= TRY(send(current, bytes, left < BYTES_MAX ? left : BYTES_MAX, MSG_NOSIGNAL));
    shutdown(current, SHUT_WR);
    while (TRY(recv(current, bytes, sizeof bytes, 0)))
        continue;
    return 0;
}
