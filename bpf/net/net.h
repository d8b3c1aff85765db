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

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define LOOPBACK_DEVICE 1

#define DROP 0
#define PASS 1

struct task_struct___net {
    struct task_struct *group_leader;
} KERNEL_TYPE;

/* Something to be judged, by one generation of one sandbox's rules. */
struct inquiry {
    struct host_query query;
    __u32 slot;
    __u32 generation;
};

struct finding {
    __u64 name; /* the address of a struct host_name, or zero */
    __u32 rule;
    union net_note note;
    __u8 name_length;
    __u8 action;
    __u8 matched;
    __u8 firm;
    __u8 by_name;  /* the name is a host's, and the verdict is on it rather than on the address */
    __u8 has_host; /* the name is a host's, not the text of a rule */
    __u8 approved;
    __u8 operation;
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
struct cursor {
    __u32 at;
    __u32 end;
    __u32 window_at;
    __u32 window_end;
    __u8 window[WINDOW_BYTES];
};

/* What is known about the present connection of a socket. */
struct connection {
    union host_address address;
    __u16 port;
    __u16 named_port;
    __u32 generation; /* of the rules that allowed it */
    __u32 next_sequence;
    __u32 reply_sequence;
    __u32 reply_status; /* the only field that the ingress program writes */
    __u8 kind;
    __u8 account;
    __u8 inspecting;
    __u8 by_name;
    __u8 named_by_name;
    __u8 approved;
    __u8 only_api; /* every host that it has named is the agent's own API */
    __u8 exempt;   /* from the upload limit */
    __u8 limited;
    __u8 excused; /* audit mode has let it through, and said so */
    __u8 excused_upload;
};

struct flow {
    struct connection connection;
    struct owner owner;
    union host_address nameserver; /* where the socket thinks that it sent its query */
    __u64 caller;                  /* a hash of the latest local sender of a datagram to it */
    struct host_name peer_name;    /* the name that opened the address */
    struct host_name named;        /* the latest name in the stream, if `named_port` is set */
    struct finding objection;      /* to the call or packet in hand */
    struct finding verdict;        /* this and the next two are scratch space, safe under the socket's lock */
    struct literal literal;
    struct cursor cursor;
    struct stream stream;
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
    __type(value, struct net_anchor);
} net_anchors __weak SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, SANDBOXES_MAX);
    __type(key, __u32);
    __type(value, struct net_wall);
} net_walls __weak SEC(".maps");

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
static __always_inline struct net_wall *standing_wall(struct inquiry *inquiry)
{
    const struct net_anchor *anchor = bpf_get_local_storage(&net_anchors, 0);
    inquiry->slot = anchor->slot;
    struct net_wall *wall = wall_at(inquiry->slot);
    struct slot *slot = slot_at(inquiry->slot);
    if (!wall || !slot || wall->id != anchor->id)
        return NULL;
    inquiry->generation = read_once(slot->generation);
    return wall;
}

static __always_inline const struct net_policy *policy_for(const struct inquiry *inquiry)
{
    struct net_wall *wall = wall_at(inquiry->slot);
    return wall ? &wall->policies[inquiry->generation & 1] : NULL;
}

static __always_inline struct flow *flow_of(void *socket, bool create)
{
    return bpf_sk_storage_get(&net_flows, socket, NULL, create ? BPF_SK_STORAGE_GET_F_CREATE : 0);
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

/* The verifier lets a program of one family touch only that family's fields, and only word by word. */
static __always_inline void read_user_address(const struct bpf_sock_addr *call, bool ipv6,
                                              union host_address *address)
{
    if (!ipv6) {
        address_from_ipv4(address, call->user_ip4);
        return;
    }
#pragma unroll
    for (int word = 0; word < 4; word++)
        address->words[word] = read_once(call->user_ip6[word]);
}

static __always_inline void write_user_address(struct bpf_sock_addr *call, bool ipv6,
                                               const union host_address *address, __u16 port)
{
    call->user_port = bpf_htons(port);
    if (!ipv6) {
        call->user_ip4 = address->words[3];
        return;
    }
#pragma unroll
    for (int word = 0; word < 4; word++)
        *(volatile __u32 *)&call->user_ip6[word] = address->words[word];
}

static __always_inline int fail_call(int code)
{
    bpf_set_retval(-code);
    return DROP;
}

/* Sends a query for any name server to the sandbox's resolver. */
static __always_inline int redirect_query(struct bpf_sock_addr *call, bool ipv6, const struct net_wall *wall,
                                          struct flow *flow, bool tcp)
{
    union host_address address;
    read_user_address(call, ipv6, &address);
    flow->nameserver = address;
    __u16 port = resolver_port(wall, resolver_socket_for(tcp, address_is_ipv4(&address)));
    if (!port)
        return fail_call(ENETUNREACH);
    address_make_loopback(&address, address_is_ipv4(&address));
    write_user_address(call, ipv6, &address, port);
    return PASS;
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
    bool decoy = socket->bound_dev_if && !address_is_loopback(to);
    int holder = sandbox_of_socket((struct sock *)address_of(socket));
    bpf_sk_release(socket);
    return holder == (int)slot && !decoy ? RECEIVER_INSIDE : RECEIVER_OUTSIDE;
}

/* net_judge.bpf.c */
int match_rules(const struct inquiry *inquiry, const struct host_name *name, struct finding *finding);
int judge_peer(const struct inquiry *inquiry, const struct host_name *known, struct finding *finding);
int is_approved(const struct inquiry *inquiry, const struct host_name *name);

/* net_report.bpf.c */
int note_owner(struct owner *owner);
int refuse_peer(const struct inquiry *inquiry, const struct finding *finding, const struct owner *owner);
int refuse_socket(__u32 slot, __u32 family, __u32 protocol, __u32 severity);
int note_asker(__u32 slot, __u32 socket, __u32 port, const struct owner *owner);

/* net_upload.bpf.c */
int open_account(const struct inquiry *inquiry, const struct finding *finding);
int upload_is_spent(const struct inquiry *inquiry);
int charge(const struct inquiry *inquiry, __u32 account, __u32 bytes, int exempt);

/* net_connect.bpf.c */
int admit(const struct inquiry *inquiry, struct flow *flow, const struct finding *finding);

/* net_inspect.bpf.c */
int inspect(struct __sk_buff *buffer, const struct inquiry *inquiry, struct flow *flow,
            const struct packet *packet);
int judge_named(const struct inquiry *inquiry, struct flow *flow, struct finding *finding);

static __always_inline bool finding_allows(const struct finding *finding)
{
    return action_allows(finding->action);
}

static __always_inline bool audit_excuses(const struct inquiry *inquiry, const struct finding *finding)
{
    const struct net_policy *policy = policy_for(inquiry);
    return policy && policy->audit && !finding->firm;
}

static __always_inline bool has_upload_limit(const struct inquiry *inquiry)
{
    const struct net_policy *policy = policy_for(inquiry);
    return policy && policy->upload_limit;
}

/*
 * Reports the flow's objection, if it has one, and clears it. The kernel allows eight frames and a report
 * takes five, so the functions that find fault leave this to their callers.
 */
static __always_inline bool objection_holds(const struct inquiry *inquiry, struct flow *flow)
{
    bool holds =
        !finding_allows(&flow->objection) && refuse_peer(inquiry, &flow->objection, &flow->owner) == DROP;
    flow->objection.action = HOST_ALLOW;
    return holds;
}

static __always_inline void name_finding(struct finding *finding, const struct host_name *name)
{
    finding->name = address_of(name);
    finding->name_length = name->length;
}

/* Turns it into a refusal that no rule of the policy made, and keeps its name. */
static __always_inline void overrule(struct finding *finding, __u32 rule, enum net_reason reason)
{
    finding->action = HOST_UNLISTED;
    finding->rule = rule;
    finding->note.reason = reason;
}
