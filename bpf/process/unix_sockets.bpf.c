/* A unix socket is judged by who listens on it: the sandbox's own are open, and others only once granted. */
#include "file/file.h"

/* Before a name come the address family, and the NUL that makes it abstract. */
#define ABSTRACT_NAME_OFFSET 3

struct sockaddr_un {
    unsigned short sun_family;
} KERNEL_TYPE;

struct unix_address {
    int len;
    struct sockaddr_un name[];
} KERNEL_TYPE;

struct unix_sock {
    struct unix_address *addr;
    struct path path;
} KERNEL_TYPE;

__noinline int refuse_abstract(const struct target *target, __u64 name, __u32 length)
{
    if (!target)
        return -EACCES;
    struct refusal refusal = file_refusal(&target->place.state, OP_CONNECT);
    bool lifted = target->place.audit && !refusal.firm;
    struct report report = {
        .text = name,
        .text_length = length,
        .slot = target->place.slot,
        .rule = refusal.rule,
        .kind = KIND_SOCKET,
        .operation = OP_CONNECT,
        .verdict = lifted ? VERDICT_WOULD_DENY : VERDICT_DENY,
        .severity = refusal.severity,
    };
    send_report(&report);
    return lifted ? 0 : -EACCES;
}

static __always_inline int reach(struct sock *other)
{
    int slot = current_sandbox();
    if (slot == OUTSIDE)
        return 0;
    struct unix_sock *peer = (struct unix_sock *)address_of(other);
    if (sandbox_of_socket((struct sock *)peer) == slot)
        return 0;
    struct unix_address *address = READ_KERNEL(peer, addr);
    /* Only a socket that was connected from the start can reach one that has no name. */
    if (!address)
        return 0;
    struct target target = {.place = {.dentry = (__u64)READ_KERNEL(peer, path.dentry), .slot = slot},
                            .operation = OP_CONNECT};
    if (target.place.dentry) {
        survey(&target, NULL);
        return target.place.state.rights & RIGHT_CONNECT ? 0 : as_errno(refuse(&target));
    }
    __u64 name = (__u64)address + bpf_core_field_offset(address->name) + ABSTRACT_NAME_OFFSET;
    __u32 length = READ_KERNEL(address, len) - ABSTRACT_NAME_OFFSET;
    locate_name(&target.place, ROOT_ABSTRACT, name, length);
    return target.place.state.rights & RIGHT_CONNECT ? 0 : as_errno(refuse_abstract(&target, name, length));
}

SEC("lsm/unix_stream_connect")
int BPF_PROG(guard_unix_connect, struct sock *socket, struct sock *listener)
{
    return reach(listener);
}

SEC("lsm/unix_may_send")
int BPF_PROG(guard_unix_send, struct socket *socket, struct socket *other)
{
    return reach(other->sk);
}
