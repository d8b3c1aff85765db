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

__noinline int enforce_abstract(const struct target *target, __u64 name, __u32 length)
{
    if (!target)
        return -EACCES;
    if (is_event(target->decision))
        send_report(&REPORT(target->place.slot, KIND_SOCKET, OP_CONNECT, target->decision, .text = name,
                            .text_length = length));
    return -target->decision.error;
}

static __always_inline int judge_peer_socket(struct sock *other)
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
    struct target target = {.place = {.dentry = (__u64)READ_KERNEL(peer, path.dentry), .slot = slot}};
    __u64 name = (__u64)address + bpf_core_field_offset(address->name) + ABSTRACT_NAME_OFFSET;
    __u32 length = READ_KERNEL(address, len) - ABSTRACT_NAME_OFFSET;
    if (target.place.dentry)
        complete_location(&target.place);
    else
        locate_name(&target.place, ROOT_ABSTRACT, name, length);
    target.place.facts = (struct file_facts){OP_CONNECT, TYPE_SPECIAL, .audit = target.place.facts.audit};
    decide(&target);
    return as_errno(target.place.dentry ? enforce(&target) : enforce_abstract(&target, name, length));
}

SEC("lsm/unix_stream_connect")
int BPF_PROG(guard_unix_connect, struct sock *socket, struct sock *listener)
{
    return judge_peer_socket(listener);
}

SEC("lsm/unix_may_send")
int BPF_PROG(guard_unix_send, struct socket *socket, struct socket *other)
{
    return judge_peer_socket(other->sk);
}
