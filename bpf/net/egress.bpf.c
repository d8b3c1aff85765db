/* Checks every packet that leaves a sandbox's socket, whichever call made it. */
#include "net/packet.h"

/* Beside DROP and PASS: this packet is refused, and the connection with it. */
#define CLOSE 2
#define CLOSE_RING_BYTES (256 << 10)

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, CLOSE_RING_BYTES);
} net_cuts SEC(".maps");

static __always_inline bool stays_here(const struct __sk_buff *buffer)
{
    return buffer->ifindex == LOOPBACK_DEVICE;
}

/* With `backwards`, the listener that would have accepted this connection. */
__noinline int receiver_of(struct __sk_buff *buffer, __u32 slot, const struct packet *packet, int tcp,
                           int backwards)
{
    if (!packet || !stays_here(buffer))
        return RECEIVER_OUTSIDE;
    if (backwards)
        return find_receiver(buffer, slot, true, &packet->source, 0, &packet->source, packet->source_port);
    return find_receiver(buffer, slot, tcp, &packet->source, packet->source_port, &packet->destination,
                         packet->destination_port);
}

/* Datagrams */

static __always_inline bool reaches_many(const union host_address *address)
{
    if (address_is_ipv4(address))
        return address->bytes[12] >= 224 || address->bytes[15] == 255;
    return address->bytes[0] == 0xff;
}

/* IP_PKTINFO lets a sender choose its address. The resolver would then send its reply to an outsider. */
__noinline int poses_as_outsider(struct __sk_buff *buffer, __u32 slot, const struct packet *packet)
{
    return !packet || find_receiver(buffer, slot, false, &packet->destination, packet->destination_port,
                                    &packet->source, packet->source_port) == RECEIVER_OUTSIDE;
}

/* Threads send on one socket at the same time, so nothing is remembered from one datagram to the next. */
__noinline int send_datagram(struct __sk_buff *buffer, struct net_check *check, const struct flow *flow,
                             const struct packet *packet)
{
    const struct net_wall *wall = check ? wall_at(check->slot) : NULL;
    if (!wall || !flow || !packet)
        return DROP;
    const union host_address *address = &packet->destination;
    if (stays_here(buffer) && !reaches_many(address)) {
        if (is_resolver(wall, address, packet->destination_port, false) &&
            !poses_as_outsider(buffer, check->slot, packet)) {
            buffer->mark = RESOLVER_MARK;
            note_dns_client(check->slot, resolver_socket_for(false, address_is_ipv4(address)),
                            packet->source_port, NULL);
            return PASS;
        }
        int receiver = receiver_of(buffer, check->slot, packet, false, false);
        if (receiver != RECEIVER_OUTSIDE)
            buffer->mark = INSIDE_MARK;
        if (receiver == RECEIVER_INSIDE || (receiver == RECEIVER_NONE && address_is_loopback(address)) ||
            flow->local_sender == peer_hash(address, packet->destination_port))
            return PASS;
    }
    struct host_match match = {};
    check->query = (struct host_query){*address, packet->destination_port, CHANNEL_UDP, ABOUT_ADDRESS};
    match_peer(check, NULL, &match);
    match.operation = OP_SEND;
    if (!match_allows(&match) && refuse_peer(check, &match, NULL) == DROP)
        return DROP;
    if (count_bytes(check, open_counter(check, &match), packet->payload_length, match.action == HOST_API))
        return PASS;
    match_refuse(&match, RULE_UPLOAD, REASON_NONE);
    match.operation = OP_UPLOAD;
    return refuse_peer(check, &match, NULL);
}

/* Connections */

/* The socket's own view, which an administrator's address translation does not change. */
__noinline int describe_socket(struct __sk_buff *buffer, const struct packet *packet,
                               struct connection_ends *ends)
{
    struct bpf_sock *socket = socket_of(buffer);
    if (!socket || !packet || !ends)
        return 0;
    ends->device = socket->bound_dev_if;
    ends->local_port = socket->src_port;
    ends->remote_port = bpf_ntohs(socket->dst_port);
    address_from_ipv4(&ends->local, socket->src_ip4);
    address_from_ipv4(&ends->remote, socket->dst_ip4);
    if (address_is_ipv4(&packet->destination))
        return 0;
#pragma unroll
    for (int word = 0; word < 4; word++) {
        ends->local.words[word] = read_once(socket->src_ip6[word]);
        ends->remote.words[word] = read_once(socket->dst_ip6[word]);
    }
    return 0;
}

/* Its packets are dropped in any case. Closing it only spares the client the wait. */
__noinline int close_connection(struct __sk_buff *buffer, __u32 slot, struct flow *flow,
                                const struct packet *packet)
{
    struct connection_ends ends = {.slot = slot, .cookie = bpf_get_socket_cookie(buffer)};
    if (flow)
        flow->connection.kind = FLOW_REFUSED;
    describe_socket(buffer, packet, &ends);
    bpf_ringbuf_output(&net_cuts, &ends, sizeof ends, 0);
    return DROP;
}

/* Queries the socket's peer, and gives its own port. */
__noinline int query_socket(struct __sk_buff *buffer, struct net_check *check, const struct packet *packet)
{
    struct connection_ends ends = {};
    if (!check)
        return 0;
    describe_socket(buffer, packet, &ends);
    check->query = (struct host_query){ends.remote, ends.remote_port, CHANNEL_TCP, ABOUT_ADDRESS};
    return ends.local_port;
}

static __always_inline void query_peer(struct net_check *check, const struct flow_connection *connection)
{
    check->query = (struct host_query){connection->address, connection->port, CHANNEL_TCP, ABOUT_ADDRESS};
}

/* A listener can be swapped during the handshake, so the first packet after it is checked as well. */
static __always_inline bool is_inside(struct __sk_buff *buffer, const struct net_check *check,
                                      const struct packet *packet, bool older_than_wall)
{
    int receiver = receiver_of(buffer, check->slot, packet, true, false);
    if (!older_than_wall)
        return receiver != RECEIVER_OUTSIDE;
    return receiver == RECEIVER_INSIDE ||
           receiver_of(buffer, check->slot, packet, true, true) == RECEIVER_INSIDE;
}

/* Decides what a connection is, if `connect` could not, or was not seen. */
__noinline int classify_connection(struct __sk_buff *buffer, struct net_check *check, struct flow *flow,
                                   const struct packet *packet)
{
    if (!check || !flow || !packet)
        return 0;
    struct flow_connection *connection = &flow->connection;
    bool opening = is_opening(packet);
    bool accepted = !opening && (connection->kind == FLOW_ACCEPTED || connection->kind == FLOW_IN);
    bool old = connection->kind == FLOW_NEW && !opening;
    if (accepted ? stays_here(buffer) : is_inside(buffer, check, packet, old)) {
        connection->kind = opening ? FLOW_MAYBE_INSIDE : FLOW_LOCAL;
        return 0;
    }
    struct host_match *match = &flow->scratch;
    __u16 local_port = query_socket(buffer, check, packet);
    connection->address = check->query.address;
    connection->port = check->query.port;
    if (accepted || old) {
        match_remote_client(check, local_port, match);
        if (accepted || match_allows(match)) {
            connection->kind = FLOW_IN;
            connection->generation = check->generation;
            connection->counter = open_counter(check, match);
            if (!may_pass(check, match))
                flow->refusal = *match;
            return 0;
        }
        query_peer(check, connection);
    }
    match_peer(check, NULL, match);
    start_outward(check, flow, match);
    /* Its first bytes are gone, and with them the name. */
    if (old)
        connection->inspecting = 0;
    return 0;
}

static __always_inline bool still_allows(const struct host_match *match,
                                         const struct flow_connection *connection)
{
    return match_allows(match) || (match->action == HOST_ASK && connection->approved);
}

/* A change of policy holds for open connections too. */
__noinline int recheck_connection(const struct net_check *check, struct flow *flow)
{
    if (!check || !flow)
        return 0;
    struct flow_connection *connection = &flow->connection;
    struct host_match *match = &flow->scratch;
    connection->generation = check->generation;
    connection->limited = has_upload_limit(check);
    match_peer(check, connection->by_name ? &flow->peer_name : NULL, match);
    if (still_allows(match, connection) && connection->named_port)
        match_named_host(check, flow, match);
    bool reported = connection->audited && may_pass(check, match);
    connection->audited = !still_allows(match, connection);
    if (connection->audited && !reported)
        flow->refusal = *match;
    return 0;
}

static __always_inline void count_upload(const struct net_check *check, struct flow *flow, __u32 bytes)
{
    struct flow_connection *connection = &flow->connection;
    if (count_bytes(check, connection->counter, bytes, connection->exempt))
        return;
    struct host_match *refusal = &flow->refusal;
    *refusal =
        (struct host_match){.operation = OP_UPLOAD, .has_host = 1, .note.port = connection->named_port};
    match_set_name(refusal, connection->named_port ? &flow->named : &flow->peer_name);
    match_refuse(refusal, RULE_UPLOAD, REASON_NONE);
    if (connection->upload_audited && may_pass(check, refusal))
        refusal->action = HOST_ALLOW;
    connection->upload_audited = 1;
}

/* A source route or a routing header would take the packet somewhere that was not checked. */
__noinline int refuse_odd_packet(struct net_check *check, const struct flow *flow,
                                 const struct packet *packet)
{
    if (!check || !flow || !packet)
        return DROP;
    struct host_match match = {.operation = OP_SEND, .firm = 1};
    match_refuse(&match, RULE_ISOLATION, REASON_ODD_PACKET);
    check->query.address = packet->destination;
    check->query.port = packet->destination_port;
    return refuse_peer(check, &match, &flow->owner);
}

static __always_inline int send_segment(struct __sk_buff *buffer, struct net_check *check, struct flow *flow,
                                        const struct packet *packet)
{
    struct flow_connection *connection = &flow->connection;
    bool opening = is_opening(packet);
    /* SO_BINDTODEVICE can put a connection with this machine on the wire. */
    if ((connection->kind == FLOW_LOCAL || connection->kind == FLOW_RESOLVER) && !stays_here(buffer)) {
        refuse_odd_packet(check, flow, packet);
        return CLOSE;
    }
    if (connection->kind == FLOW_LOCAL)
        return PASS;
    if (connection->kind == FLOW_RESOLVER) {
        buffer->mark = RESOLVER_MARK;
        if (opening)
            note_dns_client(check->slot, resolver_socket_for(true, address_is_ipv4(&packet->destination)),
                            packet->source_port, &flow->owner);
        return PASS;
    }
    if (connection->kind == FLOW_REFUSED)
        return CLOSE;
    if (opening)
        connection->next_sequence = packet->sequence + 1;

    bool stale = connection->generation != check->generation;
    flow->refusal.action = HOST_ALLOW;
    query_peer(check, connection);
    if (connection->kind != FLOW_OUT && (connection->kind != FLOW_IN || stale))
        classify_connection(buffer, check, flow, packet);
    else if (stale)
        recheck_connection(check, flow);
    if (refusal_stands(check, flow))
        return CLOSE;
    if (!packet->payload_length || (connection->kind != FLOW_OUT && connection->kind != FLOW_IN))
        return PASS;

    if (connection->inspecting && inspect(buffer, check, flow, packet) == DROP)
        return DROP;
    if (refusal_stands(check, flow))
        return CLOSE;
    count_upload(check, flow, packet->payload_length);
    return refusal_stands(check, flow) ? CLOSE : PASS;
}

/*
 * A socket outlives its process, and may hold bytes that nobody has checked. One with no flow was made after
 * the wall came down, in a cgroup that is used again.
 */
static __always_inline int after_the_wall(const struct flow *flow, const struct packet *packet, bool tcp,
                                          bool here)
{
    if (!flow || (tcp && !packet->payload_length && !(packet->flags & TCP_SYN)))
        return PASS;
    const struct flow_connection *connection = &flow->connection;
    if (!tcp || packet->flags & TCP_SYN)
        return DROP;
    return (connection->kind == FLOW_LOCAL && here) ||
           (connection->kind == FLOW_OUT && !connection->inspecting && !connection->limited);
}

static __always_inline int check_outgoing(struct __sk_buff *buffer, struct bpf_sock *socket)
{
    struct net_check check = {};
    struct packet packet = {};
    __u32 protocol = protocol_of(socket);
    bool tcp = protocol == IPPROTO_TCP;
    bool plain = protocol && read_packet(buffer, protocol, &packet) && !packet.has_options;
    if (!active_wall(&check)) {
        const struct flow *flow = flow_of(socket, false);
        return plain ? after_the_wall(flow, &packet, tcp, stays_here(buffer)) : !flow;
    }
    struct flow *flow = flow_of(socket, true);
    if (!flow)
        return DROP;
    if (!plain) {
        if (flow->connection.kind != FLOW_REFUSED)
            refuse_odd_packet(&check, flow, &packet);
        return tcp ? close_connection(buffer, check.slot, flow, &packet) : DROP;
    }
    if (!tcp)
        return send_datagram(buffer, &check, flow, &packet);
    /* A listener answers only what the ingress program let in. */
    if (socket->state == BPF_TCP_LISTEN || (packet.flags & TCP_RST && !packet.payload_length))
        return PASS;
    /* Fast Open: the kernel sends a plain SYN at once, and the data after the handshake. */
    if (packet.flags & TCP_SYN && packet.payload_length)
        return DROP;
    int verdict = send_segment(buffer, &check, flow, &packet);
    return verdict == CLOSE ? close_connection(buffer, check.slot, flow, &packet) : verdict;
}

/* The fast path, for the bulk of an allowed connection. False says only that more must be done. */
static __always_inline bool passes_at_once(struct __sk_buff *buffer, struct bpf_sock *socket)
{
    int payload = ordinary_payload(buffer);
    const struct flow *flow = payload >= 0 ? flow_of(socket, false) : NULL;
    if (!flow)
        return false;
    const struct flow_connection *connection = &flow->connection;
    if (connection->kind != FLOW_OUT)
        return connection->kind == FLOW_LOCAL && stays_here(buffer);
    struct net_check check;
    struct net_wall *wall = active_wall(&check);
    if (!wall || connection->generation != check.generation)
        return false;
    if (!payload)
        return true;
    if (connection->inspecting || (connection->limited && !connection->exempt))
        return false;
    if (!connection->exempt)
        __sync_fetch_and_add(&wall->uploaded, payload);
    __sync_fetch_and_add(&wall->counters[connection->counter % HOST_COUNTERS].bytes, payload);
    return true;
}

SEC("cgroup_skb/egress")
int net_egress(struct __sk_buff *buffer)
{
    struct bpf_sock *socket = socket_of(buffer);
    if (!socket)
        return DROP;
    return passes_at_once(buffer, socket) ? PASS : check_outgoing(buffer, socket) & 1;
}
