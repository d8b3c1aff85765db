/*
 * The calls that carry a peer's address. A new TCP connection is decided here, while the caller can still be
 * told why. DNS queries go to the sandbox's resolver, whose answers seem to come from the server that was
 * asked.
 */
#include "net/net.h"
#include "net_inspect.h"

/*
 * A block may cover a proxy whose name was never looked up. So where an address was allowed as such, a named
 * proxy's port is enough.
 */
static __always_inline bool is_proxy(const struct net_check *check, bool by_name)
{
    const struct net_policy *policy = policy_for(check);
    if (!policy || !policy->has_proxy)
        return false;
    struct net_check asked = *check;
    struct host_match match = {};
    asked.query.channel = CHANNEL_PROXY;
    match_peer(&asked, NULL, &match);
    if (match.matched || by_name || asked.query.port == PORT_HTTPS)
        return match.matched;
    asked.query.subject = ABOUT_PORT;
    match_rules(&asked, NULL, &match);
    return match.matched;
}

/* Makes it an outward connection to the queried peer, and leaves any refusal in the flow. */
__noinline int start_outward(const struct net_check *check, struct flow *flow, const struct host_match *match)
{
    if (!check || !flow || !match)
        return 0;
    struct flow_connection *connection = &flow->connection;
    flow->refusal = *match;
    if (!may_pass(check, match))
        return 0;
    bool proxy = is_proxy(check, match->by_name);
    connection->audited = !match_allows(match);
    connection->exempt = match->action == HOST_API && !proxy;
    connection->only_api = connection->exempt | proxy;
    if (!connection->audited && !connection->only_api && upload_limit_reached(check)) {
        match_refuse(&flow->refusal, RULE_UPLOAD, REASON_NONE);
        flow->refusal.operation = OP_UPLOAD;
        connection->upload_audited = 1;
    }

    connection->kind = FLOW_OUT;
    connection->address = check->query.address;
    connection->port = check->query.port;
    connection->generation = check->generation;
    connection->limited = has_upload_limit(check);
    connection->counter = open_counter(check, match);
    connection->by_name = match->by_name;
    connection->approved = match->approved;
    connection->inspecting = match->by_name | proxy | connection->audited;
    bpf_probe_read_kernel(&flow->peer_name, sizeof flow->peer_name,
                          match->has_host ? (void *)match->name : NULL);
    stream_start(&flow->stream, check->query.port, proxy);
    return 0;
}

__noinline int listener_for(struct bpf_sock_addr *call, const struct net_check *check)
{
    if (!check)
        return RECEIVER_OUTSIDE;
    const struct host_query *query = &check->query;
    return find_receiver(call, check->slot, true, &query->address, 0, &query->address, query->port);
}

/* Gives zero or an errno. */
static __always_inline int check_connect(struct bpf_sock_addr *call, const struct net_check *check,
                                         struct flow *flow)
{
    bool loopback = address_is_loopback(&check->query.address);
    struct host_match *match = &flow->scratch;
    match_peer(check, NULL, match);
    if (loopback || !match_allows(match)) {
        int listener = listener_for(call, check);
        /* Whether another address is this machine's shows only when the packet has been routed. */
        if (listener == RECEIVER_INSIDE) {
            flow->connection.kind = FLOW_MAYBE_INSIDE;
            return 0;
        }
        if (listener == RECEIVER_NONE && loopback && !match_allows(match))
            return ECONNREFUSED;
    }
    start_outward(check, flow, match);
    if (!refusal_stands(check, flow))
        return 0;
    flow->connection.kind = FLOW_NEW;
    return EACCES;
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

static __always_inline int on_send(struct bpf_sock_addr *call, bool ipv6)
{
    struct net_check check;
    const struct net_wall *wall = active_wall(&check);
    if (!wall || call->user_port != bpf_htons(PORT_DNS))
        return PASS;
    struct flow *flow = flow_of(call->sk, true);
    return flow ? redirect_query(call, ipv6, wall, flow, false) : fail_call(ENOMEM);
}

static __always_inline int show_nameserver(struct bpf_sock_addr *call, bool ipv6)
{
    struct net_check check;
    union host_address address;
    read_user_address(call, ipv6, &address);
    const struct net_wall *wall = active_wall(&check);
    if (!wall || !is_resolver(wall, &address, bpf_ntohs(call->user_port), call->type == SOCK_STREAM))
        return PASS;
    const struct flow *flow = flow_of(call->sk, false);
    if (flow && (flow->nameserver.halves[0] | flow->nameserver.halves[1]))
        write_user_address(call, ipv6, &flow->nameserver, PORT_DNS);
    return PASS;
}

static __always_inline bool is_unspecified(const union host_address *address)
{
    return address_is_ipv4(address) ? !address->words[3] : !(address->halves[0] | address->halves[1]);
}

static __always_inline int on_connect(struct bpf_sock_addr *call, bool ipv6)
{
    struct net_check check = {.query = {.port = bpf_ntohs(call->user_port), .channel = CHANNEL_TCP}};
    const struct net_wall *wall = active_wall(&check);
    if (!wall)
        return PASS;
    struct flow *flow = flow_of(call->sk, true);
    if (!flow)
        return fail_call(ENOMEM);
    /* This sends nothing, and glibc does it to sort addresses. Datagrams are checked as they leave. */
    if (call->type != SOCK_STREAM)
        return check.query.port == PORT_DNS ? redirect_query(call, ipv6, wall, flow, false) : PASS;
    if (call->user_family != (ipv6 ? AF_INET6 : AF_INET))
        return fail_call(EAFNOSUPPORT);

    /* A socket can be disconnected and used again. */
    flow->connection = (struct flow_connection){};
    note_owner(&flow->owner);
    if (check.query.port == PORT_DNS) {
        flow->connection.kind = FLOW_RESOLVER;
        return redirect_query(call, ipv6, wall, flow, true);
    }
    union host_address *address = &check.query.address;
    read_user_address(call, ipv6, address);
    /* The kernel would choose whichever address the socket is bound to. */
    if (is_unspecified(address)) {
        address_make_loopback(address, address_is_ipv4(address));
        write_user_address(call, ipv6, address, check.query.port);
    }
    int code = check_connect(call, &check, flow);
    return code ? fail_call(code == ECONNREFUSED ? ECONNREFUSED : EACCES) : PASS;
}

#define ADDRESS_PROGRAM(name, hook, handler, version)                                                        \
    SEC("cgroup/" hook #version) int name##version(struct bpf_sock_addr *call)                               \
    {                                                                                                        \
        return handler(call, (version) == 6);                                                                \
    }

ADDRESS_PROGRAM(net_connect, "connect", on_connect, 4)
ADDRESS_PROGRAM(net_connect, "connect", on_connect, 6)
ADDRESS_PROGRAM(net_send, "sendmsg", on_send, 4)
ADDRESS_PROGRAM(net_send, "sendmsg", on_send, 6)
ADDRESS_PROGRAM(net_receive, "recvmsg", show_nameserver, 4)
ADDRESS_PROGRAM(net_receive, "recvmsg", show_nameserver, 6)
ADDRESS_PROGRAM(net_peer, "getpeername", show_nameserver, 4)
ADDRESS_PROGRAM(net_peer, "getpeername", show_nameserver, 6)
