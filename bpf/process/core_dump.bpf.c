/* Without BPF-LSM, a limit of one byte stops every core dump but one that the kernel sends to a socket. */
#include "shared/kernel.h"

/* The loader moves it to the hook for unix sockets, for which libbpf 1.1 has no name. */
SEC("cgroup/connect6")
int refuse_dump_socket(struct bpf_sock_addr *address)
{
    return !(bpf_get_current_task_btf()->flags & PF_SIGNALED);
}
