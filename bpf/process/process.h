/* Refusals of what no policy opens, and labels for kernel objects that have no storage of their own. */
#pragma once

#include "shared/sandbox.h"

/* Reports it, and gives -EPERM. `target` is an `enum way`, or for an operation on a process, its id. */
int refuse_use(int slot, enum operation operation, enum severity severity, __u32 target);

MAP(labels, HASH, 1 << 15, __u64, struct label, BPF_F_NO_PREALLOC);

/* Call it for outsiders too, because an address is used again. Gives the sandbox's id if there is no room. */
static __always_inline __u64 put_label(__u64 object)
{
    int index = current_sandbox();
    struct slot *slot = slot_at(index);
    if (!slot) {
        bpf_map_delete_elem(&labels, &object);
        return 0;
    }
    slot->has_labels = true;
    struct report report = {0};
    describe_current(&report);
    struct label label = {.sandbox = slot->id, .actor = report.actor, .slot = index};
    return bpf_map_update_elem(&labels, &object, &label, BPF_ANY) == 0 ? 0 : slot->id;
}

static __always_inline struct label *find_label(__u64 object)
{
    struct label *label = bpf_map_lookup_elem(&labels, &object);
    struct slot *slot = label ? slot_at(label->slot) : NULL;
    return slot && slot->id == label->sandbox ? label : NULL;
}
