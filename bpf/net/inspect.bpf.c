/*
 * Checks the hosts that a connection names, before the packet that completes a name leaves. What is inside
 * TLS cannot be seen, so a server that heeds a Host header over its server name is a known gap.
 */
#include "net/net.h"
#include "net_inspect.h"

#define SKBFL_ZEROCOPY_ENABLE 0x1
#define SKBFL_SHARED_FRAG 0x2
#define LABEL_BYTES 64

struct sk_buff {
    unsigned char *head;
    unsigned end;
} KERNEL_TYPE;

struct skb_shared_info {
    __u8 flags;
} KERNEL_TYPE;

/* After splice, sendfile or MSG_ZEROCOPY, the sender can still change the bytes that were checked. */
static __always_inline bool sender_holds_pages(struct __sk_buff *buffer)
{
    struct sk_buff *real = (struct sk_buff *)address_of(buffer);
    struct skb_shared_info *shared = (void *)(BPF_CORE_READ(real, head) + BPF_CORE_READ(real, end));
    return BPF_CORE_READ(shared, flags) & (SKBFL_ZEROCOPY_ENABLE | SKBFL_SHARED_FRAG);
}

static long read_literal(__u32 at, struct flow **flow)
{
    literal_step(&(*flow)->literal, (*flow)->named.text[at & 255]);
    return 0;
}

/* Gives an enum name_kind, and the address for NAME_ADDRESS. */
__noinline int address_in_name(struct flow *flow, union host_address *address)
{
    if (!flow || !address)
        return NAME_ODD_NUMBER;
    const name_word *words = (const name_word *)flow->named.text;
    /* "localhost" */
    if (words[0] == bpf_cpu_to_be64(0x6c6f63616c686f73) && words[1] == bpf_cpu_to_be64(0x74ULL << 56)) {
        address_make_loopback(address, true);
        return NAME_ADDRESS;
    }
    flow->literal = (struct literal){};
    struct flow *reader = flow;
    bpf_loop((flow->named.length & 255) + 1, read_literal, &reader, 0);
    address_from_ipv4(address, bpf_htonl(flow->literal.address));
    return literal_kind(&flow->literal);
}

/* A client that found "wiki" through a search domain goes on calling it that. */
__noinline int is_first_label(const struct host_name *label, const struct host_name *name)
{
    if (!label || !name)
        return 0;
#pragma nounroll
    for (__u32 at = 0; at < LABEL_BYTES; at++) {
        if (name->text[at] == '.')
            return at == label->length;
        if (name->text[at] != label->text[at])
            break;
    }
    return 0;
}

/* Finds the rule for the latest host that the connection named. */
__noinline int match_named_host(const struct net_check *check, struct flow *flow, struct host_match *match)
{
    if (!check || !flow || !match)
        return 0;
    struct net_check asked = *check;
    asked.query.port = flow->connection.named_port;
    int kind = address_in_name(flow, &asked.query.address);
    asked.query.subject = kind == NAME_PLAIN ? ABOUT_NAME : ABOUT_ADDRESS;
    match_rules(&asked, &flow->named, match);
    match->by_name = kind == NAME_PLAIN;
    match->note.port = asked.query.port;
    if (kind == NAME_ODD_NUMBER)
        match_refuse(match, RULE_DEFAULT, REASON_NONE);
    return 0;
}

static __always_inline int check_named_host(const struct net_check *check, struct flow *flow)
{
    struct flow_connection *connection = &flow->connection;
    const struct net_stream *stream = &flow->stream;
    bool shortened = !stream->forwarded && is_first_label(&stream->name, &flow->peer_name);
    bpf_probe_read_kernel(&flow->named, sizeof flow->named, shortened ? &flow->peer_name : &stream->name);
    connection->named_port = stream->port;

    struct host_match *match = &flow->scratch;
    match_named_host(check, flow, match);
    if (match->action == HOST_ASK && is_approved(check, &flow->named)) {
        match->action = HOST_ALLOW;
        connection->approved = 1;
    }
    connection->named_by_name = match->by_name;
    connection->only_api &= match->action == HOST_API;
    connection->exempt = connection->only_api;
    if (may_pass(check, match))
        connection->counter = open_counter(check, match);
    if (match_allows(match))
        return STREAM_MORE;
    /* Audit mode has already reported the connection itself. */
    if (connection->audited && !match->firm && !stream->forwarded &&
        (!match->by_name || name_equal(&flow->named, &flow->peer_name)))
        return STREAM_MORE;

    match->note.reason = stream->forwarded ? REASON_PROXIED : REASON_OTHER_NAME;
    if (match->rule == RULE_DEFAULT && !stream->forwarded)
        match->rule = RULE_SERVER_NAME;
    flow->refusal = *match;
    return may_pass(check, match) ? STREAM_MORE : STREAM_BAD;
}

static __always_inline void refuse_stream(struct flow *flow, enum net_reason reason)
{
    if (flow->connection.audited)
        return;
    flow->refusal = (struct host_match){.operation = OP_CONNECT, .has_host = 1};
    match_set_name(&flow->refusal, &flow->peer_name);
    match_refuse(&flow->refusal, RULE_UNREADABLE, reason);
}

/* Gives an enum stream_result for the next byte that matters, and moves the cursor past it. */
__noinline int take_byte(struct __sk_buff *buffer, struct flow *flow)
{
    if (!flow)
        return STREAM_BAD;
    struct payload_cursor *cursor = &flow->cursor;
    cursor->at += stream_skip(&flow->stream, cursor->end - cursor->at);
    if (cursor->at >= cursor->end)
        return STREAM_MORE;
    if (cursor->at >= cursor->window_end) {
        __u64 size = cursor->end - cursor->at - 1;
        size = size < WINDOW_BYTES ? size : WINDOW_BYTES - 1;
        opaque(size);
        size = (size & (WINDOW_BYTES - 1)) + 1;
        if (bpf_skb_load_bytes(buffer, cursor->at, cursor->window, size))
            return STREAM_BAD;
        cursor->window_at = cursor->at;
        cursor->window_end = cursor->at + size;
    }
    return stream_step(&flow->stream, cursor->window[(cursor->at++ - cursor->window_at) % WINDOW_BYTES]);
}

struct packet_scan {
    struct __sk_buff *buffer;
    const struct net_check *check;
    struct flow *flow;
};

static long inspect_byte(__u32 round, const struct packet_scan *inspection)
{
    struct flow *flow = inspection->flow;
    int result = take_byte(inspection->buffer, flow);
    if (result == STREAM_BAD)
        refuse_stream(flow, flow->stream.mode == STREAM_PROXY ? REASON_UNREADABLE_PROXY : REASON_UNREADABLE);
    if (result == STREAM_HOST)
        result = check_named_host(inspection->check, flow);
    if (result != STREAM_MORE)
        flow->connection.inspecting = 0;
    return result != STREAM_MORE || flow->cursor.at >= flow->cursor.end;
}

/* Leaves any refusal in the flow, or gives DROP for a packet that TCP will send again in its turn. */
__noinline int inspect(struct __sk_buff *buffer, const struct net_check *check, struct flow *flow,
                       const struct packet *packet)
{
    if (!check || !flow || !packet)
        return DROP;
    struct flow_connection *connection = &flow->connection;
    struct net_stream *stream = &flow->stream;
    __u32 seen = connection->next_sequence - packet->sequence;
    if ((__s32)seen < 0)
        return DROP;
    if (seen >= packet->payload_length)
        return PASS;
    __u32 status = read_once(connection->reply_status);
    if (stream->wait && status &&
        stream_take_status(stream, status, connection->named_by_name) == STREAM_OPEN) {
        connection->inspecting = 0;
        return PASS;
    }
    if (!stream->wait) {
        connection->reply_sequence = packet->acknowledged;
        connection->reply_status = 0;
    }

    connection->next_sequence = packet->sequence + packet->payload_length;
    flow->cursor.at = packet->payload_at + seen;
    flow->cursor.end = packet->payload_at + packet->payload_length;
    flow->cursor.window_end = 0;
    struct packet_scan inspection = {buffer, check, flow};
    bpf_loop(packet->payload_length, inspect_byte, &inspection, 0);
    if (!match_allows(&flow->refusal) || (!stream->recognised && stream->mode == STREAM_LENIENT))
        return PASS;
    /* A server drops an urgent byte from the stream. In a body too, that would shift what follows. */
    if (packet->flags & TCP_URG)
        refuse_stream(flow, REASON_URGENT_BYTE);
    else if (flow->cursor.window_end && sender_holds_pages(buffer))
        refuse_stream(flow, REASON_SHARED_PAGES);
    return PASS;
}
