/* Membership. It follows the cgroup tree, so it needs no state per task that could go missing. */
#include "shared/sandbox.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* From a cgroup's id to its slot. */
MAP(members, HASH, 2 * SANDBOXES_MAX, __u64, __u32, 0);

/* The index of the lowest bit that is set, without a branch for the verifier to follow. */
static __always_inline __u32 lowest_bit(__u32 bits)
{
    __u32 below = (bits & -bits) - 1;
    below -= (below >> 1) & 0x55555555;
    below = (below & 0x33333333) + ((below >> 2) & 0x33333333);
    return (((below + (below >> 4)) & 0x0f0f0f0f) * 0x01010101) >> 24;
}

static __always_inline __u64 ancestor_id(struct cgroup *cgroup, __u32 level)
{
    if ((int)level > READ_KERNEL(cgroup, level))
        return 0;
    struct cgroup *ancestor;
    __u64 ancestors = (__u64)cgroup + bpf_core_field_offset(cgroup->ancestors);
    bpf_probe_read_kernel(&ancestor, sizeof(__u64), (void *)(ancestors + level * sizeof(__u64)));
    return READ_KERNEL(ancestor, kn, id);
}

static __always_inline int find_sandbox(bool current, struct cgroup *cgroup)
{
    struct machine *machine = the_machine();
    __u32 levels = machine ? machine->levels : 0;
#pragma nounroll
    for (int tried = 0; tried < SANDBOX_LEVELS_MAX && levels; tried++) {
        __u32 level = lowest_bit(levels);
        __u64 id = current ? bpf_get_current_ancestor_cgroup_id((int)level) : ancestor_id(cgroup, level);
        if (!id)
            break;
        __u32 *slot = bpf_map_lookup_elem(&members, &id);
        if (slot)
            return (int)(*slot % SANDBOXES_MAX);
        levels &= levels - 1;
    }
    return OUTSIDE;
}

__noinline int current_sandbox(void)
{
    return find_sandbox(true, NULL);
}

__noinline int sandbox_of_cgroup(__u64 cgroup)
{
    return cgroup ? find_sandbox(false, (struct cgroup *)cgroup) : OUTSIDE;
}

/* In a cgroup namespace, the supervisor cannot see how deep its own cgroup lies. */
SEC("syscall")
int own_level(void *unused)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    return BPF_CORE_READ(task, cgroups, dfl_cgrp, level);
}
