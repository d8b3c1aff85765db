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
__noinline int judge_arrival(struct __sk_buff *buffer, struct inquiry *inquiry, struct flow *flow, int tcp)
{
    struct packet packet = {};
    if (!inquiry || !flow || !read_packet(buffer, tcp ? IPPROTO_TCP : IPPROTO_UDP, &packet))
        return DROP;
    if (tcp)
        flow->connection.kind = FLOW_ACCEPTED;
    if (buffer->ingress_ifindex == LOOPBACK_DEVICE) {
        /* A caller may be answered, so the sandbox must not play one. */
        if (buffer->mark != INSIDE_MARK)
            flow->caller = caller_hash(&packet.source, packet.source_port);
        return PASS;
    }
    struct finding finding = {};
    inquiry->query = (struct host_query){packet.source, packet.source_port, CHANNEL_UDP, ABOUT_ADDRESS};
    if (tcp) {
        judge_caller(inquiry, packet.destination_port, &finding);
    } else {
        judge_peer(inquiry, NULL, &finding);
        finding.operation = OP_RECEIVE;
    }
    if (finding_allows(&finding))
        return PASS;
    if (tcp && !is_opening(&packet))
        return audit_excuses(inquiry, &finding);
    return refuse_peer(inquiry, &finding, &flow->owner);
}

SEC("cgroup_skb/ingress")
int net_ingress(struct __sk_buff *buffer)
{
    struct bpf_sock *socket = buffer->sk;
    socket = socket ? bpf_sk_fullsock(socket) : NULL;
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
    struct inquiry inquiry = {};
    if (!standing_wall(&inquiry))
        return PASS;
    struct flow *flow = protocol ? flow_of(socket, true) : NULL;
    if (!flow)
        return DROP;
    return judge_arrival(buffer, &inquiry, flow, protocol == IPPROTO_TCP) & 1;
}
