/* The supervisor's sockets in a sandbox's network namespace, and the closing of refused connections. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "daemon/walls/network/internal.h"

int network_socket(const struct network_wall *wall, int family, int type, int protocol)
{
    AUTO_CLOSE int own = -1;
    if (wall->net_namespace >= 0) {
        own = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
        if (own < 0 || setns(wall->net_namespace, CLONE_NEWNET) < 0)
            return -errno;
    }
    int result = socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
    if (result < 0)
        result = -errno;
    /* Every later sandbox would be set up in the wrong place. The walls stand without this process. */
    if (own >= 0 && setns(own, CLONE_NEWNET) < 0)
        abort();
    return result;
}

static void copy_address(uint32_t to[4], const union host_address *address)
{
    if (address_is_ipv4(address))
        to[0] = address->words[3];
    else
        memcpy(to, address, sizeof *address);
}

/* The client gets ECONNABORTED. If this fails, it waits instead, and each retransmission asks again. */
static void close_connection(const struct network *network, const struct connection_ends *ends)
{
    const struct network_wall *wall = network->walls[ends->slot % SANDBOXES_MAX];
    AUTO_CLOSE int diagnostics = wall ? network_socket(wall, AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG) : -1;
    if (diagnostics < 0)
        return;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DESTROY, .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = address_is_ipv4(&ends->remote) ? AF_INET : AF_INET6,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id = {.idiag_sport = htons(ends->local_port),
                        .idiag_dport = htons(ends->remote_port),
                        .idiag_if = ends->device,
                        .idiag_cookie = {ends->cookie, ends->cookie >> 32}}},
    };
    copy_address(request.body.id.idiag_src, &ends->local);
    copy_address(request.body.id.idiag_dst, &ends->remote);
    send(diagnostics, &request, sizeof request, 0);
}

/* A negative result ends libbpf's loop, which a sandbox could otherwise keep going for ever. */
static int on_refused(void *context, void *data, size_t size)
{
    if (size == sizeof(struct connection_ends))
        close_connection(context, data);
    return -EAGAIN;
}

static int on_ring(sd_event_source *, int, uint32_t, void *userdata)
{
    const struct network *network = userdata;
    ring_buffer__consume(network->refused_connections);
    return 0;
}

int network_watch_refused(struct network *network, struct error *error)
{
    int ring = NETWORK_MAP(network, net_cuts);
    network->refused_connections = ring_buffer__new(ring, on_refused, network, NULL);
    int result = network->refused_connections ? sd_event_add_io(network->loop, &network->refused_source, ring,
                                                                EPOLLIN, on_ring, network)
                                              : -errno;
    return result < 0 ? fail_system(error, result, "cannot watch for refused connections") : 0;
}
