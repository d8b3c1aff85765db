/* Unconnected queries go to the resolver too, and its answers seem to come from the server that was asked. */
#include "net/net.h"

static __always_inline int on_send(struct bpf_sock_addr *call, bool ipv6)
{
    struct inquiry inquiry;
    const struct net_wall *wall = standing_wall(&inquiry);
    if (!wall || call->user_port != bpf_htons(PORT_DNS))
        return PASS;
    struct flow *flow = flow_of(call->sk, true);
    return flow ? redirect_query(call, ipv6, wall, flow, false) : fail_call(ENOMEM);
}

static __always_inline int disguise_resolver(struct bpf_sock_addr *call, bool ipv6)
{
    struct inquiry inquiry;
    union host_address address;
    read_user_address(call, ipv6, &address);
    const struct net_wall *wall = standing_wall(&inquiry);
    if (!wall || !is_resolver(wall, &address, bpf_ntohs(call->user_port), call->type == SOCK_STREAM))
        return PASS;
    const struct flow *flow = flow_of(call->sk, false);
    if (flow && (flow->nameserver.halves[0] | flow->nameserver.halves[1]))
        write_user_address(call, ipv6, &flow->nameserver, PORT_DNS);
    return PASS;
}

SEC("cgroup/sendmsg4")
int net_send4(struct bpf_sock_addr *call)
{
    return on_send(call, false);
}

SEC("cgroup/sendmsg6")
int net_send6(struct bpf_sock_addr *call)
{
    return on_send(call, true);
}

SEC("cgroup/recvmsg4")
int net_receive4(struct bpf_sock_addr *call)
{
    return disguise_resolver(call, false);
}

SEC("cgroup/recvmsg6")
int net_receive6(struct bpf_sock_addr *call)
{
    return disguise_resolver(call, true);
}

SEC("cgroup/getpeername4")
int net_peer4(struct bpf_sock_addr *call)
{
    return disguise_resolver(call, false);
}

SEC("cgroup/getpeername6")
int net_peer6(struct bpf_sock_addr *call)
{
    return disguise_resolver(call, true);
}
