/* What may come in: anything from this machine, replies, and the remote peers that a rule names. */
#include "net/packet.h"

#define HTTP_WORD bpf_htonl('H' << 24 | 'T' << 16 | 'T' << 8 | 'P')

struct status_line {
    __u32 protocol;
    __u8 version[sizeof "/1.1 " - 1];
    __u8 digits[3];
};

/* A tunnel or a WebSocket begins only if the server agrees. */
static __always_inline void note_status(struct __sk_buff *buffer, struct flow *flow)
{
    struct packet packet = {};
    struct status_line line;
    if (!read_packet(buffer, IPPROTO_TCP, &packet) || packet.sequence != flow->connection.reply_sequence ||
        bpf_skb_load_bytes(buffer, packet.payload_at, &line, sizeof line) || line.protocol != HTTP_WORD)
        return;
    flow->connection.reply_status =
        100 * (line.digits[0] & 15) + 10 * (line.digits[1] & 15) + (line.digits[2] & 15);
}

/* For a listener or a UDP socket. */
__noinline int check_incoming(struct __sk_buff *buffer, struct net_check *check, struct flow *flow, int tcp)
{
    struct packet packet = {};
    if (!check || !flow || !read_packet(buffer, tcp ? IPPROTO_TCP : IPPROTO_UDP, &packet))
        return DROP;
    if (tcp)
        flow->connection.kind = FLOW_ACCEPTED;
    if (buffer->ingress_ifindex == LOOPBACK_DEVICE) {
        /* A local sender may be answered, so the sandbox must not pose as one. */
        if (buffer->mark != INSIDE_MARK)
            flow->local_sender = peer_hash(&packet.source, packet.source_port);
        return PASS;
    }
    struct host_match match = {};
    check->query = (struct host_query){packet.source, packet.source_port, CHANNEL_UDP, ABOUT_ADDRESS};
    if (tcp) {
        match_remote_client(check, packet.destination_port, &match);
    } else {
        match_peer(check, NULL, &match);
        match.operation = OP_RECEIVE;
    }
    if (match_allows(&match))
        return PASS;
    if (tcp && !is_opening(&packet))
        return may_pass(check, &match);
    return refuse_peer(check, &match, &flow->owner);
}

SEC("cgroup_skb/ingress")
int net_ingress(struct __sk_buff *buffer)
{
    struct bpf_sock *socket = socket_of(buffer);
    if (!socket)
        return DROP;
    __u32 protocol = protocol_of(socket);
    /* A connection that is refused sends no acknowledgement, and is closed. */
    if (protocol == IPPROTO_TCP && socket->state != BPF_TCP_LISTEN) {
        struct flow *flow = flow_of(socket, false);
        if (flow && flow->stream.wait)
            note_status(buffer, flow);
        return PASS;
    }
    struct net_check check = {};
    if (!active_wall(&check))
        return PASS;
    struct flow *flow = protocol ? flow_of(socket, true) : NULL;
    if (!flow)
        return DROP;
    return check_incoming(buffer, &check, flow, protocol == IPPROTO_TCP) & 1;
}
