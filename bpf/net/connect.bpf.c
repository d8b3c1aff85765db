/* The verdict on a new TCP connection, given while the caller can still be told why. */
#include "net/net.h"
#include "net_inspect.h"

/*
 * A block may cover a proxy whose name was never looked up. So where an address was allowed as such, a named
 * proxy's port is enough.
 */
static __always_inline bool is_proxy(const struct inquiry *inquiry, bool by_name)
{
    const struct net_policy *policy = policy_for(inquiry);
    if (!policy || !policy->has_proxy)
        return false;
    struct inquiry asked = *inquiry;
    struct finding finding = {};
    asked.query.channel = CHANNEL_PROXY;
    judge_peer(&asked, NULL, &finding);
    if (finding.matched || by_name || asked.query.port == PORT_HTTPS)
        return finding.matched;
    asked.query.subject = ABOUT_PORT;
    match_rules(&asked, NULL, &finding);
    return finding.matched;
}

/* Makes it an outward connection to the inquiry's peer, and leaves the flow an objection if there is one. */
__noinline int admit(const struct inquiry *inquiry, struct flow *flow, const struct finding *finding)
{
    if (!inquiry || !flow || !finding)
        return 0;
    struct connection *connection = &flow->connection;
    flow->objection = *finding;
    if (!finding_allows(finding) && !audit_excuses(inquiry, finding))
        return 0;
    bool proxy = is_proxy(inquiry, finding->by_name);
    connection->excused = !finding_allows(finding);
    connection->exempt = finding->action == HOST_API && !proxy;
    connection->only_api = connection->exempt | proxy;
    if (!connection->excused && !connection->only_api && upload_is_spent(inquiry)) {
        overrule(&flow->objection, RULE_UPLOAD, REASON_NONE);
        flow->objection.operation = OP_UPLOAD;
        connection->excused_upload = 1;
    }

    connection->kind = FLOW_OUT;
    connection->address = inquiry->query.address;
    connection->port = inquiry->query.port;
    connection->generation = inquiry->generation;
    connection->limited = has_upload_limit(inquiry);
    connection->account = open_account(inquiry, finding);
    connection->by_name = finding->by_name;
    connection->approved = finding->approved;
    connection->inspecting = finding->by_name | proxy | connection->excused;
    bpf_probe_read_kernel(&flow->peer_name, sizeof flow->peer_name,
                          finding->has_host ? (void *)finding->name : NULL);
    stream_start(&flow->stream, inquiry->query.port, proxy);
    return 0;
}

__noinline int listener_for(struct bpf_sock_addr *call, const struct inquiry *inquiry)
{
    if (!inquiry)
        return RECEIVER_OUTSIDE;
    const struct host_query *query = &inquiry->query;
    return find_receiver(call, inquiry->slot, true, &query->address, 0, &query->address, query->port);
}

/* Gives zero or an errno. */
static __always_inline int judge_connect(struct bpf_sock_addr *call, const struct inquiry *inquiry,
                                         struct flow *flow)
{
    bool loopback = address_is_loopback(&inquiry->query.address);
    struct finding *finding = &flow->verdict;
    judge_peer(inquiry, NULL, finding);
    if (loopback || !finding_allows(finding)) {
        int listener = listener_for(call, inquiry);
        /* Whether another address is this machine's shows only when the packet has been routed. */
        if (listener == RECEIVER_INSIDE) {
            flow->connection.kind = FLOW_MAYBE_INSIDE;
            return 0;
        }
        if (listener == RECEIVER_NONE && loopback && !finding_allows(finding))
            return ECONNREFUSED;
    }
    admit(inquiry, flow, finding);
    if (!objection_holds(inquiry, flow))
        return 0;
    flow->connection.kind = FLOW_NEW;
    return EACCES;
}

static __always_inline bool is_unspecified(const union host_address *address)
{
    return address_is_ipv4(address) ? !address->words[3] : !(address->halves[0] | address->halves[1]);
}

static __always_inline int on_connect(struct bpf_sock_addr *call, bool ipv6)
{
    struct inquiry inquiry = {.query = {.port = bpf_ntohs(call->user_port), .channel = CHANNEL_TCP}};
    const struct net_wall *wall = standing_wall(&inquiry);
    if (!wall)
        return PASS;
    struct flow *flow = flow_of(call->sk, true);
    if (!flow)
        return fail_call(ENOMEM);
    /* This sends nothing, and glibc does it to sort addresses. Datagrams are judged as they leave. */
    if (call->type != SOCK_STREAM)
        return inquiry.query.port == PORT_DNS ? redirect_query(call, ipv6, wall, flow, false) : PASS;
    if (call->user_family != (ipv6 ? AF_INET6 : AF_INET))
        return fail_call(EAFNOSUPPORT);

    /* A socket can be disconnected and used again. */
    flow->connection = (struct connection){};
    note_owner(&flow->owner);
    if (inquiry.query.port == PORT_DNS) {
        flow->connection.kind = FLOW_RESOLVER;
        return redirect_query(call, ipv6, wall, flow, true);
    }
    union host_address *address = &inquiry.query.address;
    read_user_address(call, ipv6, address);
    /* The kernel would choose whichever address the socket is bound to. */
    if (is_unspecified(address)) {
        address_make_loopback(address, address_is_ipv4(address));
        write_user_address(call, ipv6, address, inquiry.query.port);
    }
    int code = judge_connect(call, &inquiry, flow);
    return code ? fail_call(code == ECONNREFUSED ? ECONNREFUSED : EACCES) : PASS;
}

SEC("cgroup/connect4")
int net_connect4(struct bpf_sock_addr *call)
{
    return on_connect(call, false);
}

SEC("cgroup/connect6")
int net_connect6(struct bpf_sock_addr *call)
{
    return on_connect(call, true);
}
