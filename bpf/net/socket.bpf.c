/* Which sockets may exist: those whose traffic another wall checks. Audit mode changes nothing here. */
#include "net/net.h"
#include "net_family.h"

#define IPPROTO_MPTCP 262

SEC("cgroup/sock_create")
int net_create(struct bpf_sock *socket)
{
    struct net_check check;
    if (!active_wall(&check))
        return PASS;
    __u32 protocol = socket->protocol;
    if ((socket->type == SOCK_STREAM && protocol == IPPROTO_TCP) ||
        (socket->type == SOCK_DGRAM && protocol == IPPROTO_UDP)) {
        struct flow *flow = flow_of(socket, true);
        if (!flow)
            return fail_call(ENOMEM);
        note_owner(&flow->owner);
        return PASS;
    }
    /* Go tries MPTCP for every listener, and falls back to TCP. */
    bool routine = protocol == IPPROTO_MPTCP;
    refuse_socket(check.slot, socket->family, protocol, routine ? SEVERITY_INFO : SEVERITY_WARNING);
    return fail_call(routine ? EPROTONOSUPPORT : EACCES);
}

/* The cgroup's hook sees only the internet families. */
SEC("lsm/socket_create")
int BPF_PROG(net_family, int family, int type, int protocol, int for_kernel)
{
    int code = for_kernel ? 0 : family_refusal(family, protocol);
    int slot = code ? current_sandbox() : OUTSIDE;
    if (slot == OUTSIDE)
        return 0;
    refuse_socket(slot, family, protocol, code == EACCES ? SEVERITY_WARNING : SEVERITY_INFO);
    return as_errno(-code);
}
