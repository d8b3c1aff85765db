/* The headers of a packet, as the egress and ingress programs need them. */
#pragma once

#include "net/net.h"

#define IPV4_HEADER_BYTES 20
#define PLAIN_IPV4 0x45 /* the version, and a header without options */
#define IPV6_HEADER_BYTES 40
#define JUMBO_HEADER_BYTES 8
#define UDP_HEADER_BYTES 8

struct tcp_header {
    __be16 source_port;
    __be16 destination_port;
    __be32 sequence;
    __be32 acknowledged;
    __u8 words; /* in the upper half */
    __u8 flags;
};

/* Gives the length of the IP headers, or zero if `protocol` does not follow them. */
static __always_inline __u32 read_ip(struct __sk_buff *buffer, __u32 protocol, struct packet *packet)
{
    union {
        __u8 bytes[IPV6_HEADER_BYTES];
        __u32 words[IPV6_HEADER_BYTES / 4];
        __u64 halves[IPV6_HEADER_BYTES / 8];
    } header;
    if (bpf_skb_load_bytes(buffer, 0, &header, IPV4_HEADER_BYTES))
        return 0;
    if (header.bytes[0] >> 4 == 4) {
        __u32 length = (header.bytes[0] & 15) * 4;
        address_from_ipv4(&packet->source, header.words[3]);
        address_from_ipv4(&packet->destination, header.words[4]);
        packet->has_options = length != IPV4_HEADER_BYTES;
        return header.bytes[9] == protocol ? length : 0;
    }
    if (bpf_skb_load_bytes(buffer, 0, &header, IPV6_HEADER_BYTES))
        return 0;
    __builtin_memcpy(&packet->source, &header.halves[1], sizeof packet->source);
    __builtin_memcpy(&packet->destination, &header.halves[3], sizeof packet->destination);
    /* On the wire, such an address would be checked as IPv4 and routed as IPv6. */
    if (address_is_ipv4(&packet->source) || address_is_ipv4(&packet->destination))
        return 0;
    if (header.bytes[6] == protocol)
        return IPV6_HEADER_BYTES;
    /* The kernel gives a segment of over 64 KiB no length, and a hop-by-hop header that holds it. */
    if (header.words[1] & bpf_htonl(0xffffff00) || bpf_skb_load_bytes(buffer, IPV6_HEADER_BYTES, &header, 2))
        return 0;
    return header.bytes[0] == protocol && !header.bytes[1] ? IPV6_HEADER_BYTES + JUMBO_HEADER_BYTES : 0;
}

/* False unless it is plain TCP or UDP, as `protocol` says. */
NET_STEP int read_packet(struct __sk_buff *buffer, __u32 protocol, struct packet *packet)
{
    if (!packet)
        return 0;
    struct tcp_header header = {};
    bool tcp = protocol == IPPROTO_TCP;
    __u32 at = read_ip(buffer, protocol, packet);
    if (!at || bpf_skb_load_bytes(buffer, at, &header, tcp ? sizeof header : UDP_HEADER_BYTES))
        return 0;
    packet->source_port = bpf_ntohs(header.source_port);
    packet->destination_port = bpf_ntohs(header.destination_port);
    packet->sequence = bpf_ntohl(header.sequence);
    packet->acknowledged = bpf_ntohl(header.acknowledged);
    packet->flags = header.flags;
    packet->payload_at = at + (tcp ? (header.words >> 4) * 4 : UDP_HEADER_BYTES);
    packet->payload_length = buffer->len - packet->payload_at;
    return packet->payload_at <= buffer->len;
}

/* The payload's length, read in place. Negative for anything but a plain segment of an open connection. */
static __always_inline int ordinary_payload(const struct __sk_buff *buffer)
{
    const __u8 *ip = (void *)(long)buffer->data, *end = (void *)(long)buffer->data_end;
    if (ip + IPV4_HEADER_BYTES > end)
        return -1;
    bool ipv4 = ip[0] == PLAIN_IPV4 && ip[9] == IPPROTO_TCP;
    if (!ipv4 && (ip[0] >> 4 != 6 || ip[6] != IPPROTO_TCP))
        return -1;
    __u32 at = ipv4 ? IPV4_HEADER_BYTES : IPV6_HEADER_BYTES;
    const struct tcp_header *tcp = (const void *)(ip + at);
    if ((const __u8 *)(tcp + 1) > end || tcp->flags & TCP_SYN)
        return -1;
    return (int)(buffer->len - at - (tcp->words >> 4) * 4);
}

/* TCP, UDP, or zero for a socket of another kind, which is older than the wall. */
static __always_inline __u32 protocol_of(const struct bpf_sock *socket)
{
    __u32 protocol = socket->protocol;
    __u32 usual = socket->type == SOCK_STREAM ? IPPROTO_TCP : socket->type == SOCK_DGRAM ? IPPROTO_UDP : 0;
    return protocol == usual ? protocol : 0;
}

static __always_inline bool is_opening(const struct packet *packet)
{
    return (packet->flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
}

/* Whether a rule lets this remote peer reach this port of the sandbox. Changes the query to say so. */
static __always_inline void match_remote_client(struct net_check *check, __u16 local_port,
                                                struct host_match *match)
{
    check->query.port = local_port;
    check->query.channel = CHANNEL_IN;
    check->query.subject = ABOUT_ADDRESS;
    match_rules(check, NULL, match);
    match->operation = OP_ACCEPT;
}
