/* Bytes sent, host by host, and the limit on their sum. A retransmission counts: its pages may be new. */
#include "net/net.h"

#define SHARED_COUNTER 0

MAP(net_hosts, HASH, SANDBOXES_MAX *HOST_COUNTERS, struct counter_key, struct host_name, BPF_F_NO_PREALLOC);

/* All zeroes: a name is too large for the stack. */
MAP(net_blank, ARRAY, 1, __u32, struct host_name, 0);

static __always_inline __u64 label_of(const struct net_check *check, const struct host_match *match)
{
    if (!match->name)
        return peer_hash(&check->query.address, 0);
    __u64 label = 0;
#pragma nounroll
    for (__u32 at = 0; at < 256 && at < match->name_length; at += sizeof(name_word)) {
        name_word word;
        bpf_probe_read_kernel(&word, sizeof word, (void *)(match->name + at));
        label = hash_word(label, word);
    }
    return label | 1;
}

/* With a length of zero, the text holds an address. */
static __always_inline void name_counter(const struct net_check *check, const struct host_match *match,
                                         __u32 counter)
{
    __u32 only = 0;
    struct counter_key key = {check->slot, counter};
    const struct host_name *blank = bpf_map_lookup_elem(&net_blank, &only);
    if (!blank || bpf_map_update_elem(&net_hosts, &key, blank, BPF_ANY))
        return;
    struct host_name *name = bpf_map_lookup_elem(&net_hosts, &key);
    if (name && match->name)
        bpf_probe_read_kernel(name, sizeof *name, (void *)match->name);
    else if (name)
        __builtin_memcpy(name->text, &check->query.address, sizeof check->query.address);
}

/* Gives the counter, negated if it is new. */
__noinline int claim_counter(__u32 slot, __u64 label)
{
    struct net_wall *wall = wall_at(slot);
    if (!wall)
        return SHARED_COUNTER;
#pragma nounroll
    for (int counter = SHARED_COUNTER + 1; counter < HOST_COUNTERS; counter++) {
        __u64 holder = read_once(wall->counters[counter].label);
        if (!holder)
            holder = __sync_val_compare_and_swap(&wall->counters[counter].label, 0, label);
        if (holder == label)
            return counter;
        if (!holder)
            return -counter;
    }
    return SHARED_COUNTER;
}

__noinline int open_counter(const struct net_check *check, const struct host_match *match)
{
    if (!check || !match)
        return SHARED_COUNTER;
    int counter = claim_counter(check->slot, label_of(check, match));
    if (counter >= 0)
        return counter;
    name_counter(check, match, -counter);
    return -counter;
}

__noinline int upload_limit_reached(const struct net_check *check)
{
    struct net_wall *wall = check ? wall_at(check->slot) : NULL;
    if (!wall)
        return 1;
    __u64 limit = wall->policies[check->generation & 1].upload_limit;
    return limit && wall->uploaded >= limit;
}

/* False if the bytes pass the limit. They then count as sent only in audit mode. */
__noinline int count_bytes(const struct net_check *check, __u32 counter, __u32 bytes, int exempt)
{
    struct net_wall *wall = check ? wall_at(check->slot) : NULL;
    if (!wall)
        return 0;
    const struct net_policy *policy = &wall->policies[check->generation & 1];
    __u64 total = exempt ? 0 : __sync_fetch_and_add(&wall->uploaded, bytes) + bytes;
    bool within = !policy->upload_limit || total <= policy->upload_limit;
    if (within || policy->audit)
        __sync_fetch_and_add(&wall->counters[counter % HOST_COUNTERS].bytes, bytes);
    return within;
}
