/*
 * Judges the hosts that a connection names, before the packet that completes a name leaves. What is inside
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

/* After splice, sendfile or MSG_ZEROCOPY, the sender can still change the bytes that were judged. */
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

/* The verdict on the latest host that the connection named. */
__noinline int judge_named(const struct inquiry *inquiry, struct flow *flow, struct finding *finding)
{
    if (!inquiry || !flow || !finding)
        return 0;
    struct inquiry asked = *inquiry;
    asked.query.port = flow->connection.named_port;
    int kind = address_in_name(flow, &asked.query.address);
    asked.query.subject = kind == NAME_PLAIN ? ABOUT_NAME : ABOUT_ADDRESS;
    match_rules(&asked, &flow->named, finding);
    finding->by_name = kind == NAME_PLAIN;
    finding->note.port = asked.query.port;
    if (kind == NAME_ODD_NUMBER)
        overrule(finding, RULE_DEFAULT, REASON_NONE);
    return 0;
}

static __always_inline int judge_host(const struct inquiry *inquiry, struct flow *flow)
{
    struct connection *connection = &flow->connection;
    const struct stream *stream = &flow->stream;
    bool shortened = !stream->forwarded && is_first_label(&stream->name, &flow->peer_name);
    bpf_probe_read_kernel(&flow->named, sizeof flow->named, shortened ? &flow->peer_name : &stream->name);
    connection->named_port = stream->port;

    struct finding *finding = &flow->verdict;
    judge_named(inquiry, flow, finding);
    if (finding->action == HOST_ASK && is_approved(inquiry, &flow->named)) {
        finding->action = HOST_ALLOW;
        connection->approved = 1;
    }
    connection->named_by_name = finding->by_name;
    connection->only_api &= finding->action == HOST_API;
    connection->exempt = connection->only_api;
    if (finding_allows(finding) || audit_excuses(inquiry, finding))
        connection->account = open_account(inquiry, finding);
    if (finding_allows(finding))
        return STREAM_MORE;
    /* Audit mode has already reported the connection itself. */
    if (connection->excused && !finding->firm && !stream->forwarded &&
        (!finding->by_name || name_equal(&flow->named, &flow->peer_name)))
        return STREAM_MORE;

    finding->note.reason = stream->forwarded ? REASON_PROXIED : REASON_OTHER_NAME;
    if (finding->rule == RULE_DEFAULT && !stream->forwarded)
        finding->rule = RULE_SERVER_NAME;
    flow->objection = *finding;
    return audit_excuses(inquiry, finding) ? STREAM_MORE : STREAM_BAD;
}

static __always_inline void object_to_stream(struct flow *flow, enum net_reason reason)
{
    if (flow->connection.excused)
        return;
    flow->objection = (struct finding){.operation = OP_CONNECT, .has_host = 1};
    name_finding(&flow->objection, &flow->peer_name);
    overrule(&flow->objection, RULE_UNREADABLE, reason);
}

/* Gives an enum stream_result for the next byte that matters, and moves the cursor past it. */
__noinline int take_byte(struct __sk_buff *buffer, struct flow *flow)
{
    if (!flow)
        return STREAM_BAD;
    struct cursor *cursor = &flow->cursor;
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

struct inspection {
    struct __sk_buff *buffer;
    const struct inquiry *inquiry;
    struct flow *flow;
};

static long inspect_byte(__u32 round, const struct inspection *inspection)
{
    struct flow *flow = inspection->flow;
    int result = take_byte(inspection->buffer, flow);
    if (result == STREAM_BAD)
        object_to_stream(flow,
                         flow->stream.mode == STREAM_PROXY ? REASON_UNREADABLE_PROXY : REASON_UNREADABLE);
    if (result == STREAM_HOST)
        result = judge_host(inspection->inquiry, flow);
    if (result != STREAM_MORE)
        flow->connection.inspecting = 0;
    return result != STREAM_MORE || flow->cursor.at >= flow->cursor.end;
}

/* Leaves a refusal in the flow's objection, or gives DROP for a packet that TCP will send again in its turn.
 */
__noinline int inspect(struct __sk_buff *buffer, const struct inquiry *inquiry, struct flow *flow,
                       const struct packet *packet)
{
    if (!inquiry || !flow || !packet)
        return DROP;
    struct connection *connection = &flow->connection;
    struct stream *stream = &flow->stream;
    __u32 seen = connection->next_sequence - packet->sequence;
    if ((__s32)seen < 0)
        return DROP;
    if (seen >= packet->payload_length)
        return PASS;
    __u32 status = read_once(connection->reply_status);
    if (stream->wait && status && stream_hear(stream, status, connection->named_by_name) == STREAM_OPEN) {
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
    struct inspection inspection = {buffer, inquiry, flow};
    bpf_loop(packet->payload_length, inspect_byte, &inspection, 0);
    if (!finding_allows(&flow->objection) || (!stream->recognised && stream->mode == STREAM_LENIENT))
        return PASS;
    /* A server drops an urgent byte from the stream. In a body too, that would shift what follows. */
    if (packet->flags & TCP_URG)
        object_to_stream(flow, REASON_URGENT_BYTE);
    else if (flow->cursor.window_end && sender_holds_pages(buffer))
        object_to_stream(flow, REASON_SHARED_PAGES);
    return PASS;
}
