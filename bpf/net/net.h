/*
 * What the parts of the network wall share. Its programs are attached to the sandbox's cgroup, so they see
 * only the sandbox's sockets, and go on seeing them after their process has gone.
 */
#pragma once

#include "shared/sandbox.h"

#include <bpf/bpf_endian.h>

#include "net_literal.h"
#include "net_stream.h"
#include "net_wall.h"

#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define LOOPBACK_DEVICE 1

#define DROP 0
#define PASS 1

/* A query to one generation of one sandbox's rules. */
struct net_check {
    struct host_query query;
    __u32 slot;
    __u32 generation;
};

enum flow_kind {
    FLOW_NEW,
    FLOW_RESOLVER,
    FLOW_MAYBE_INSIDE, /* its listener was the sandbox's own, but the handshake is not over */
    FLOW_LOCAL,        /* within the sandbox, or accepted from this machine */
    FLOW_ACCEPTED,     /* a listener, or its child before the first packet out */
    FLOW_IN,
    FLOW_OUT,
    FLOW_REFUSED,
};

#define WINDOW_BYTES 64

/* The part of a packet that the parsers have yet to see. */
struct payload_cursor {
    __u32 at;
    __u32 end;
    __u32 window_at;
    __u32 window_end;
    __u8 window[WINDOW_BYTES];
};

/* What is known about the present connection of a socket. */
struct flow_connection {
    union host_address address;
    __u16 port;
    __u16 named_port;
    __u32 generation; /* of the rules that allowed it */
    __u32 next_sequence;
    __u32 reply_sequence;
    __u32 reply_status; /* the only field that the ingress program writes */
    __u8 kind;
    __u8 counter;
    __u8 inspecting;
    __u8 by_name;
    __u8 named_by_name;
    __u8 approved;
    __u8 only_api; /* every host that it has named is the agent's own API */
    __u8 exempt;   /* from the upload limit */
    __u8 limited;
    __u8 audited; /* audit mode has let it through, and said so */
    __u8 upload_audited;
};

struct flow {
    struct flow_connection connection;
    struct socket_owner owner;
    union host_address nameserver; /* where the socket thinks that it sent its query */
    __u64 local_sender;            /* a hash of the latest local sender of a datagram to it */
    struct host_name peer_name;    /* the name that opened the address */
    struct host_name named;        /* the latest name in the stream, if `named_port` is set */
    struct host_match refusal;     /* of the call or packet in hand */
    struct host_match scratch;     /* this and the next two are working space, safe under the socket's lock */
    struct literal literal;
    struct payload_cursor cursor;
    struct net_stream stream;
};

#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_ACK 0x10
#define TCP_URG 0x20

struct packet {
    union host_address source;
    union host_address destination;
    __u32 sequence;
    __u32 acknowledged;
    __u32 payload_at;
    __u32 payload_length;
    __u16 source_port;
    __u16 destination_port;
    __u8 flags;
    __u8 has_options;
};

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_STORAGE);
    __type(key, __u64);
    __type(value, struct net_cgroup);
} net_anchors __weak SEC(".maps");

MAP(net_walls, ARRAY, SANDBOXES_MAX, __u32, struct net_wall, BPF_F_MMAPABLE);

/* An accepted socket starts with a copy of its listener's. */
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct flow);
} net_flows __weak SEC(".maps");

static __always_inline struct net_wall *wall_at(__u32 slot)
{
    return bpf_map_lookup_elem(&net_walls, &slot);
}

/* The wall of the cgroup for which this program runs, or NULL if it has been taken down. */
static __always_inline struct net_wall *active_wall(struct net_check *check)
{
    const struct net_cgroup *cgroup_entry = bpf_get_local_storage(&net_anchors, 0);
    check->slot = cgroup_entry->slot;
    struct net_wall *wall = wall_at(check->slot);
    struct slot *slot = slot_at(check->slot);
    if (!wall || !slot || wall->id != cgroup_entry->id)
        return NULL;
    check->generation = read_once(slot->generation);
    return wall;
}

static __always_inline const struct net_policy *policy_for(const struct net_check *check)
{
    struct net_wall *wall = wall_at(check->slot);
    return wall ? &wall->policies[check->generation & 1] : NULL;
}

static __always_inline struct flow *flow_of(void *socket, bool create)
{
    return bpf_sk_storage_get(&net_flows, socket, NULL, create ? BPF_SK_STORAGE_GET_F_CREATE : 0);
}

static __always_inline struct bpf_sock *socket_of(const struct __sk_buff *buffer)
{
    struct bpf_sock *socket = buffer->sk;
    return socket ? bpf_sk_fullsock(socket) : NULL;
}

/* It is never zero. */
static __always_inline __u64 peer_hash(const union host_address *address, __u16 port)
{
    return hash_word(hash_word(port, address->halves[0]), address->halves[1]) | 1;
}

static __always_inline __u16 resolver_port(const struct net_wall *wall, __u32 socket)
{
    opaque(socket);
    return wall->resolver_ports[socket % RESOLVER_SOCKETS];
}

static __always_inline bool is_resolver(const struct net_wall *wall, const union host_address *address,
                                        __u16 port, bool tcp)
{
    union host_address loopback;
    address_make_loopback(&loopback, address_is_ipv4(address));
    return port && port == resolver_port(wall, resolver_socket_for(tcp, address_is_ipv4(address))) &&
           address_equal(address, &loopback);
}

static __always_inline int fail_call(int code)
{
    bpf_set_retval(-code);
    return DROP;
}

enum receiver {
    RECEIVER_NONE,
    RECEIVER_INSIDE,
    RECEIVER_OUTSIDE,
};

/*
 * Whose socket would get this, if the address is one of this machine's. A socket bound to every address is
 * found for a remote one too, so the caller must know where the packet is going.
 */
static __always_inline enum receiver find_receiver(void *context, __u32 slot, bool tcp,
                                                   const union host_address *from, __u16 from_port,
                                                   const union host_address *to, __u16 to_port)
{
    struct bpf_sock_tuple tuple = {};
    __u32 size = sizeof tuple.ipv6;
    if (address_is_ipv4(to)) {
        size = sizeof tuple.ipv4;
        tuple.ipv4.saddr = from->words[3];
        tuple.ipv4.daddr = to->words[3];
        tuple.ipv4.sport = bpf_htons(from_port);
        tuple.ipv4.dport = bpf_htons(to_port);
    } else {
        __builtin_memcpy(tuple.ipv6.saddr, from, sizeof *from);
        __builtin_memcpy(tuple.ipv6.daddr, to, sizeof *to);
        tuple.ipv6.sport = bpf_htons(from_port);
        tuple.ipv6.dport = bpf_htons(to_port);
    }
    struct bpf_sock *socket = tcp ? bpf_sk_lookup_tcp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0)
                                  : bpf_sk_lookup_udp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0);
    if (!socket)
        return RECEIVER_NONE;
    /* Bound to the loopback device, it could stand in front of an outsider's on the address's own device. */
    bool shadows = socket->bound_dev_if && !address_is_loopback(to);
    int holder = sandbox_of_socket((struct sock *)address_of(socket));
    bpf_sk_release(socket);
    return holder == (int)slot && !shadows ? RECEIVER_INSIDE : RECEIVER_OUTSIDE;
}

/* decide.bpf.c */
int match_rules(const struct net_check *check, const struct host_name *name, struct host_match *match);
int match_peer(const struct net_check *check, const struct host_name *known, struct host_match *match);
int is_approved(const struct net_check *check, const struct host_name *name);

/* report.bpf.c */
int note_owner(struct socket_owner *owner);
int refuse_peer(const struct net_check *check, const struct host_match *match,
                const struct socket_owner *owner);
int refuse_socket(__u32 slot, __u32 family, __u32 protocol, __u32 severity);
int note_dns_client(__u32 slot, __u32 socket, __u32 port, const struct socket_owner *owner);

/* upload.bpf.c */
int open_counter(const struct net_check *check, const struct host_match *match);
int upload_limit_reached(const struct net_check *check);
int count_bytes(const struct net_check *check, __u32 counter, __u32 bytes, int exempt);

/* connect.bpf.c */
int start_outward(const struct net_check *check, struct flow *flow, const struct host_match *match);

/* inspect.bpf.c */
int inspect(struct __sk_buff *buffer, const struct net_check *check, struct flow *flow,
            const struct packet *packet);
int match_named_host(const struct net_check *check, struct flow *flow, struct host_match *match);

static __always_inline struct decision decision_for(const struct net_check *check,
                                                    const struct host_match *match)
{
    const struct net_policy *policy = policy_for(check);
    return decide_net(match, policy && policy->audit, match->operation == OP_RECEIVE);
}

/* It is allowed, or audit mode lets it through. */
static __always_inline bool may_pass(const struct net_check *check, const struct host_match *match)
{
    return !decision_for(check, match).error;
}

static __always_inline bool has_upload_limit(const struct net_check *check)
{
    const struct net_policy *policy = policy_for(check);
    return policy && policy->upload_limit;
}

/*
 * Reports the flow's refusal, if it has one, and clears it. The kernel allows eight frames and a report
 * takes five, so the functions that refuse leave this to their callers.
 */
static __always_inline bool refusal_stands(const struct net_check *check, struct flow *flow)
{
    bool holds = !match_allows(&flow->refusal) && refuse_peer(check, &flow->refusal, &flow->owner) == DROP;
    flow->refusal.action = HOST_ALLOW;
    return holds;
}

static __always_inline void match_set_name(struct host_match *match, const struct host_name *name)
{
    match->name = address_of(name);
    match->name_length = name->length;
}

/* Turns it into a refusal that no rule of the policy made, and keeps its name. */
static __always_inline void match_refuse(struct host_match *match, __u32 rule, enum net_reason reason)
{
    match->action = HOST_UNLISTED;
    match->rule = rule;
    match->note.reason = reason;
}
