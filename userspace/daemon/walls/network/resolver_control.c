/*
 * A sandbox's resolver, from the supervisor's side. The supervisor holds its sockets and starts it at the
 * first query, so a sandbox that asks nothing costs no process, and a crash loses only the queries in hand.
 */
#include <linux/filter.h>

#include "daemon/walls/network/internal.h"
#include "lib/base/spawn.h"

#define STARTS_PER_SECOND 2

static void watch_sockets(const struct resolver *resolver, int mode)
{
    for (int i = 0; i < RESOLVER_SOCKETS; i++)
        if (resolver->socket_sources[i])
            sd_event_source_set_enabled(resolver->socket_sources[i], mode);
}

static void stop_process(struct network_wall *wall)
{
    struct resolver *resolver = &wall->resolver;
    resolver->channel_source = sd_event_source_disable_unref(resolver->channel_source);
    close_descriptor(&resolver->channel);
    if (resolver->process) {
        kill(resolver->process, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(resolver->process, NULL, 0));
    }
    resolver->process = 0;
    vector_foreach (held, &wall->held_names)
        memset(held->waiting, 0, sizeof held->waiting);
}

static int on_request(sd_event_source *, int fd, uint32_t, void *userdata)
{
    struct network_wall *wall = userdata;
    struct resolver_request request;
    ssize_t size = recv(fd, &request, sizeof request, MSG_DONTWAIT);
    if (size == sizeof request && request.id < LOOKUPS_MAX && request.address_count <= ANSWER_ADDRESSES_MAX) {
        lookups_serve(wall, &request);
    } else if (size >= 0 || errno != EAGAIN) {
        stop_process(wall);
        watch_sockets(&wall->resolver, SD_EVENT_ON);
    }
    return 0;
}

static int start_process(struct network_wall *wall)
{
    struct resolver *resolver = &wall->resolver;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int far_end = ends[1];
    resolver->channel = ends[0];
    int given[RESOLVER_DESCRIPTORS] = {
        -1, -1, STDERR_FILENO, far_end, wall->net_namespace, wall->mount_namespace};
    memcpy(given + RESOLVER_FIRST_SOCKET, resolver->sockets, sizeof resolver->sockets);
    pid_t process =
        program_spawn(PROGRAM_RESOLVER, (const char *[]){NULL}, given, COUNT_OF(given), &(struct error){0});
    TRY(process);
    resolver->process = process;
    return sd_event_add_io(wall->network->loop, &resolver->channel_source, resolver->channel, EPOLLIN,
                           on_request, wall);
}

static int on_query(sd_event_source *, int, uint32_t, void *userdata)
{
    struct network_wall *wall = userdata;
    if (wall->resolver.process || start_process(wall) >= 0)
        watch_sockets(&wall->resolver, SD_EVENT_OFF);
    else
        stop_process(wall);
    return 0;
}

/* Other users of this machine must not ask in the sandbox's name. */
static int require_mark(int socket)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_MARK),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RESOLVER_MARK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {COUNT_OF(code), code};
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

/* Gives the socket. `*port` is the one to have, or zero for any, and is set to the one that it got. */
static int listen_on(const struct network_wall *wall, enum resolver_socket kind, uint16_t *port)
{
    bool tcp = kind >= RESOLVER_TCP4, ipv4 = kind == resolver_socket_for(tcp, true);
    union socket_address address = {.ipv6 = {AF_INET6, htons(*port), .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    if (ipv4)
        address.ipv4 = (struct sockaddr_in){AF_INET, htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int socket = network_socket(wall, address.any.sa_family, tcp ? SOCK_STREAM : SOCK_DGRAM, 0);
    TRY(socket);
    if (require_mark(socket) < 0 || bind(socket, &address.any, sizeof address) < 0 ||
        (tcp && listen(socket, LOOKUPS_MAX) < 0) ||
        getsockname(socket, &address.any, &(socklen_t){sizeof address}) < 0)
        return -errno;
    *port = ntohs(address.ipv4.sin_port);
    return TAKE(socket, -1);
}

static int open_socket(struct network_wall *wall, enum resolver_socket kind)
{
    /* Clients keep their sockets connected, so after a restart the old port is best. */
    uint16_t *published = &wall->network->states[wall->slot].resolver_ports[kind], port = *published;
    int socket = listen_on(wall, kind, &port);
    if (socket == -EADDRINUSE) {
        port = 0;
        socket = listen_on(wall, kind, &port);
    }
    *published = socket < 0 ? 0 : port;
    /* The namespace has no loopback address of this family. */
    if (socket == -EAFNOSUPPORT || socket == -EADDRNOTAVAIL)
        return 0;
    TRY(socket);
    wall->resolver.sockets[kind] = socket;
    sd_event_source **source = &wall->resolver.socket_sources[kind];
    TRY(sd_event_add_io(wall->network->loop, source, socket, EPOLLIN, on_query, wall));
    return sd_event_source_set_ratelimit(*source, MICROSECONDS, STARTS_PER_SECOND);
}

int resolver_open(struct network_wall *wall, struct error *error)
{
    wall->resolver.channel = -1;
    memset(wall->resolver.sockets, -1, sizeof wall->resolver.sockets);
    for (int kind = 0; kind < RESOLVER_SOCKETS; kind++) {
        int result = open_socket(wall, kind);
        if (result < 0)
            return fail_system(error, result, "cannot open the resolver's sockets");
    }
    return 0;
}

void resolver_close(struct network_wall *wall)
{
    stop_process(wall);
    for (int i = 0; i < RESOLVER_SOCKETS; i++) {
        sd_event_source_disable_unref(wall->resolver.socket_sources[i]);
        close_descriptor(&wall->resolver.sockets[i]);
    }
}
