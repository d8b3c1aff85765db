/* The last word on every packet that leaves a sandbox's socket, whichever call made it. */
#include "net/packet.h"

/* Beside DROP and PASS: this packet is refused, and the connection with it. */
#define CUT 2
#define CUTS_BYTES (256 << 10)

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, CUTS_BYTES);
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
__noinline int send_datagram(struct __sk_buff *buffer, struct inquiry *inquiry, const struct flow *flow,
                             const struct packet *packet)
{
    const struct net_wall *wall = inquiry ? wall_at(inquiry->slot) : NULL;
    if (!wall || !flow || !packet)
        return DROP;
    const union host_address *address = &packet->destination;
    if (stays_here(buffer) && !reaches_many(address)) {
        if (is_resolver(wall, address, packet->destination_port, false) &&
            !poses_as_outsider(buffer, inquiry->slot, packet)) {
            buffer->mark = RESOLVER_MARK;
            note_asker(inquiry->slot, resolver_socket_for(false, address_is_ipv4(address)),
                       packet->source_port, NULL);
            return PASS;
        }
        int receiver = receiver_of(buffer, inquiry->slot, packet, false, false);
        if (receiver != RECEIVER_OUTSIDE)
            buffer->mark = INSIDE_MARK;
        if (receiver == RECEIVER_INSIDE || (receiver == RECEIVER_NONE && address_is_loopback(address)) ||
            flow->caller == caller_hash(address, packet->destination_port))
            return PASS;
    }
    struct finding finding = {};
    inquiry->query = (struct host_query){*address, packet->destination_port, CHANNEL_UDP, ABOUT_ADDRESS};
    judge_peer(inquiry, NULL, &finding);
    finding.operation = OP_SEND;
    if (!finding_allows(&finding) && refuse_peer(inquiry, &finding, NULL) == DROP)
        return DROP;
    if (charge(inquiry, open_account(inquiry, &finding), packet->payload_length, finding.action == HOST_API))
        return PASS;
    overrule(&finding, RULE_UPLOAD, REASON_NONE);
    finding.operation = OP_UPLOAD;
    return refuse_peer(inquiry, &finding, NULL);
}

/* Connections */

/* The socket's own view, which an administrator's address translation does not change. */
__noinline int describe_socket(struct __sk_buff *buffer, const struct packet *packet, struct cut *ends)
{
    struct bpf_sock *socket = buffer->sk;
    socket = socket ? bpf_sk_fullsock(socket) : NULL;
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
__noinline int cut_connection(struct __sk_buff *buffer, __u32 slot, struct flow *flow,
                              const struct packet *packet)
{
    struct cut cut = {.slot = slot, .cookie = bpf_get_socket_cookie(buffer)};
    if (flow)
        flow->connection.kind = FLOW_REFUSED;
    describe_socket(buffer, packet, &cut);
    bpf_ringbuf_output(&net_cuts, &cut, sizeof cut, 0);
    return DROP;
}

/* Asks about the socket's peer, and gives its own port. */
__noinline int ask_about_socket(struct __sk_buff *buffer, struct inquiry *inquiry,
                                const struct packet *packet)
{
    struct cut ends = {};
    if (!inquiry)
        return 0;
    describe_socket(buffer, packet, &ends);
    inquiry->query = (struct host_query){ends.remote, ends.remote_port, CHANNEL_TCP, ABOUT_ADDRESS};
    return ends.local_port;
}

static __always_inline void ask_about_peer(struct inquiry *inquiry, const struct connection *connection)
{
    inquiry->query = (struct host_query){connection->address, connection->port, CHANNEL_TCP, ABOUT_ADDRESS};
}

/* A listener can be swapped during the handshake, so the first packet after it is checked as well. */
static __always_inline bool is_inside(struct __sk_buff *buffer, const struct inquiry *inquiry,
                                      const struct packet *packet, bool older_than_wall)
{
    int receiver = receiver_of(buffer, inquiry->slot, packet, true, false);
    if (!older_than_wall)
        return receiver != RECEIVER_OUTSIDE;
    return receiver == RECEIVER_INSIDE ||
           receiver_of(buffer, inquiry->slot, packet, true, true) == RECEIVER_INSIDE;
}

/* Decides what a connection is, if `connect` could not, or was not seen. */
__noinline int settle(struct __sk_buff *buffer, struct inquiry *inquiry, struct flow *flow,
                      const struct packet *packet)
{
    if (!inquiry || !flow || !packet)
        return 0;
    struct connection *connection = &flow->connection;
    bool opening = is_opening(packet);
    bool accepted = !opening && (connection->kind == FLOW_ACCEPTED || connection->kind == FLOW_IN);
    bool old = connection->kind == FLOW_NEW && !opening;
    if (accepted ? stays_here(buffer) : is_inside(buffer, inquiry, packet, old)) {
        connection->kind = opening ? FLOW_MAYBE_INSIDE : FLOW_LOCAL;
        return 0;
    }
    struct finding *finding = &flow->verdict;
    __u16 local_port = ask_about_socket(buffer, inquiry, packet);
    connection->address = inquiry->query.address;
    connection->port = inquiry->query.port;
    if (accepted || old) {
        judge_caller(inquiry, local_port, finding);
        if (accepted || finding_allows(finding)) {
            connection->kind = FLOW_IN;
            connection->generation = inquiry->generation;
            connection->account = open_account(inquiry, finding);
            if (!audit_excuses(inquiry, finding))
                flow->objection = *finding;
            return 0;
        }
        ask_about_peer(inquiry, connection);
    }
    judge_peer(inquiry, NULL, finding);
    admit(inquiry, flow, finding);
    /* Its first bytes are gone, and with them the name. */
    if (old)
        connection->inspecting = 0;
    return 0;
}

static __always_inline bool still_allows(const struct finding *finding, const struct connection *connection)
{
    return finding_allows(finding) || (finding->action == HOST_ASK && connection->approved);
}

/* A change of policy holds for open connections too. */
__noinline int review(const struct inquiry *inquiry, struct flow *flow)
{
    if (!inquiry || !flow)
        return 0;
    struct connection *connection = &flow->connection;
    struct finding *finding = &flow->verdict;
    connection->generation = inquiry->generation;
    connection->limited = has_upload_limit(inquiry);
    judge_peer(inquiry, connection->by_name ? &flow->peer_name : NULL, finding);
    if (still_allows(finding, connection) && connection->named_port)
        judge_named(inquiry, flow, finding);
    bool reported = connection->excused && audit_excuses(inquiry, finding);
    connection->excused = !still_allows(finding, connection);
    if (connection->excused && !reported)
        flow->objection = *finding;
    return 0;
}

static __always_inline void pay(const struct inquiry *inquiry, struct flow *flow, __u32 bytes)
{
    struct connection *connection = &flow->connection;
    if (charge(inquiry, connection->account, bytes, connection->exempt))
        return;
    struct finding *objection = &flow->objection;
    *objection = (struct finding){.operation = OP_UPLOAD, .has_host = 1, .note.port = connection->named_port};
    name_finding(objection, connection->named_port ? &flow->named : &flow->peer_name);
    overrule(objection, RULE_UPLOAD, REASON_NONE);
    if (connection->excused_upload && audit_excuses(inquiry, objection))
        objection->action = HOST_ALLOW;
    connection->excused_upload = 1;
}

/* A source route or a routing header would take the packet somewhere that was not judged. */
__noinline int refuse_odd_packet(struct inquiry *inquiry, const struct flow *flow,
                                 const struct packet *packet)
{
    if (!inquiry || !flow || !packet)
        return DROP;
    struct finding finding = {.operation = OP_SEND, .firm = 1};
    overrule(&finding, RULE_ISOLATION, REASON_ODD_PACKET);
    inquiry->query.address = packet->destination;
    inquiry->query.port = packet->destination_port;
    return refuse_peer(inquiry, &finding, &flow->owner);
}

static __always_inline int send_segment(struct __sk_buff *buffer, struct inquiry *inquiry, struct flow *flow,
                                        const struct packet *packet)
{
    struct connection *connection = &flow->connection;
    bool opening = is_opening(packet);
    /* SO_BINDTODEVICE can put a connection with this machine on the wire. */
    if ((connection->kind == FLOW_LOCAL || connection->kind == FLOW_RESOLVER) && !stays_here(buffer)) {
        refuse_odd_packet(inquiry, flow, packet);
        return CUT;
    }
    if (connection->kind == FLOW_LOCAL)
        return PASS;
    if (connection->kind == FLOW_RESOLVER) {
        buffer->mark = RESOLVER_MARK;
        if (opening)
            note_asker(inquiry->slot, resolver_socket_for(true, address_is_ipv4(&packet->destination)),
                       packet->source_port, &flow->owner);
        return PASS;
    }
    if (connection->kind == FLOW_REFUSED)
        return CUT;
    if (opening)
        connection->next_sequence = packet->sequence + 1;

    bool stale = connection->generation != inquiry->generation;
    flow->objection.action = HOST_ALLOW;
    ask_about_peer(inquiry, connection);
    if (connection->kind != FLOW_OUT && (connection->kind != FLOW_IN || stale))
        settle(buffer, inquiry, flow, packet);
    else if (stale)
        review(inquiry, flow);
    if (objection_holds(inquiry, flow))
        return CUT;
    if (!packet->payload_length || (connection->kind != FLOW_OUT && connection->kind != FLOW_IN))
        return PASS;

    if (connection->inspecting && inspect(buffer, inquiry, flow, packet) == DROP)
        return DROP;
    if (objection_holds(inquiry, flow))
        return CUT;
    pay(inquiry, flow, packet->payload_length);
    return objection_holds(inquiry, flow) ? CUT : PASS;
}

/*
 * A socket outlives its process, and may hold bytes that nobody has judged. One with no flow was made after
 * the wall came down, in a cgroup that is used again.
 */
static __always_inline int after_the_wall(const struct flow *flow, const struct packet *packet, bool tcp,
                                          bool here)
{
    if (!flow || (tcp && !packet->payload_length && !(packet->flags & TCP_SYN)))
        return PASS;
    const struct connection *connection = &flow->connection;
    if (!tcp || packet->flags & TCP_SYN)
        return DROP;
    return (connection->kind == FLOW_LOCAL && here) ||
           (connection->kind == FLOW_OUT && !connection->inspecting && !connection->limited);
}

static __always_inline int judge_departure(struct __sk_buff *buffer, struct bpf_sock *socket)
{
    struct inquiry inquiry = {};
    struct packet packet = {};
    __u32 protocol = protocol_of(socket);
    bool tcp = protocol == IPPROTO_TCP;
    bool plain = protocol && read_packet(buffer, protocol, &packet) && !packet.has_options;
    if (!standing_wall(&inquiry)) {
        const struct flow *flow = flow_of(socket, false);
        return plain ? after_the_wall(flow, &packet, tcp, stays_here(buffer)) : !flow;
    }
    struct flow *flow = flow_of(socket, true);
    if (!flow)
        return DROP;
    if (!plain) {
        if (flow->connection.kind != FLOW_REFUSED)
            refuse_odd_packet(&inquiry, flow, &packet);
        return tcp ? cut_connection(buffer, inquiry.slot, flow, &packet) : DROP;
    }
    if (!tcp)
        return send_datagram(buffer, &inquiry, flow, &packet);
    /* A listener answers only what the ingress program let in. */
    if (socket->state == BPF_TCP_LISTEN || (packet.flags & TCP_RST && !packet.payload_length))
        return PASS;
    /* Fast Open: the kernel sends a plain SYN at once, and the data after the handshake. */
    if (packet.flags & TCP_SYN && packet.payload_length)
        return DROP;
    int verdict = send_segment(buffer, &inquiry, flow, &packet);
    return verdict == CUT ? cut_connection(buffer, inquiry.slot, flow, &packet) : verdict;
}

/* The short way, for the bulk of a connection that has been judged. False says only that more must be done.
 */
static __always_inline bool passes_at_once(struct __sk_buff *buffer, struct bpf_sock *socket)
{
    int payload = ordinary_payload(buffer);
    const struct flow *flow = payload >= 0 ? flow_of(socket, false) : NULL;
    if (!flow)
        return false;
    const struct connection *connection = &flow->connection;
    if (connection->kind != FLOW_OUT)
        return connection->kind == FLOW_LOCAL && stays_here(buffer);
    struct inquiry inquiry;
    struct net_wall *wall = standing_wall(&inquiry);
    if (!wall || connection->generation != inquiry.generation)
        return false;
    if (!payload)
        return true;
    if (connection->inspecting || (connection->limited && !connection->exempt))
        return false;
    if (!connection->exempt)
        __sync_fetch_and_add(&wall->uploaded, payload);
    __sync_fetch_and_add(&wall->accounts[connection->account % ACCOUNTS].bytes, payload);
    return true;
}

SEC("cgroup_skb/egress")
int net_egress(struct __sk_buff *buffer)
{
    struct bpf_sock *socket = buffer->sk;
    socket = socket ? bpf_sk_fullsock(socket) : NULL;
    if (!socket)
        return DROP;
    return passes_at_once(buffer, socket) ? PASS : judge_departure(buffer, socket) & 1;
}
