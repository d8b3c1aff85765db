/* Bytes sent, host by host, and the limit on their sum. A retransmission counts: its pages may be new. */
#include "hash.h"
#include "net/net.h"

#define SHARED_ACCOUNT 0

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, SANDBOXES_MAX *ACCOUNTS);
    __type(key, struct account_key);
    __type(value, struct host_name);
} net_hosts SEC(".maps");

/* All zeroes: a name is too large for the stack. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct host_name);
} net_blank SEC(".maps");

static __always_inline __u64 label_of(const struct inquiry *inquiry, const struct finding *finding)
{
    if (!finding->name)
        return hash_word(hash_word(0, inquiry->query.address.halves[0]), inquiry->query.address.halves[1]) |
               1;
    __u64 label = 0;
#pragma nounroll
    for (__u32 at = 0; at < 256 && at < finding->name_length; at += sizeof(name_word)) {
        name_word word;
        bpf_probe_read_kernel(&word, sizeof word, (void *)(finding->name + at));
        label = hash_word(label, word);
    }
    return label | 1;
}

/* With a length of zero, the text holds an address. */
static __always_inline void name_account(const struct inquiry *inquiry, const struct finding *finding,
                                         __u32 account)
{
    __u32 only = 0;
    struct account_key key = {inquiry->slot, account};
    const struct host_name *blank = bpf_map_lookup_elem(&net_blank, &only);
    if (!blank || bpf_map_update_elem(&net_hosts, &key, blank, BPF_ANY))
        return;
    struct host_name *name = bpf_map_lookup_elem(&net_hosts, &key);
    if (name && finding->name)
        bpf_probe_read_kernel(name, sizeof *name, (void *)finding->name);
    else if (name)
        __builtin_memcpy(name->text, &inquiry->query.address, sizeof inquiry->query.address);
}

/* Gives the account, negated if it is new. */
__noinline int claim_account(__u32 slot, __u64 label)
{
    struct net_wall *wall = wall_at(slot);
    if (!wall)
        return SHARED_ACCOUNT;
#pragma nounroll
    for (int account = SHARED_ACCOUNT + 1; account < ACCOUNTS; account++) {
        __u64 holder = read_once(wall->accounts[account].label);
        if (!holder)
            holder = __sync_val_compare_and_swap(&wall->accounts[account].label, 0, label);
        if (holder == label)
            return account;
        if (!holder)
            return -account;
    }
    return SHARED_ACCOUNT;
}

__noinline int open_account(const struct inquiry *inquiry, const struct finding *finding)
{
    if (!inquiry || !finding)
        return SHARED_ACCOUNT;
    int account = claim_account(inquiry->slot, label_of(inquiry, finding));
    if (account >= 0)
        return account;
    name_account(inquiry, finding, -account);
    return -account;
}

__noinline int upload_is_spent(const struct inquiry *inquiry)
{
    struct net_wall *wall = inquiry ? wall_at(inquiry->slot) : NULL;
    if (!wall)
        return 1;
    __u64 limit = wall->policies[inquiry->generation & 1].upload_limit;
    return limit && wall->uploaded >= limit;
}

/* False if the bytes pass the limit. They then count as sent only in audit mode. */
__noinline int charge(const struct inquiry *inquiry, __u32 account, __u32 bytes, int exempt)
{
    struct net_wall *wall = inquiry ? wall_at(inquiry->slot) : NULL;
    if (!wall)
        return 0;
    const struct net_policy *policy = &wall->policies[inquiry->generation & 1];
    __u64 total = exempt ? 0 : __sync_fetch_and_add(&wall->uploaded, bytes) + bytes;
    bool within = !policy->upload_limit || total <= policy->upload_limit;
    if (within || policy->audit)
        __sync_fetch_and_add(&wall->accounts[account % ACCOUNTS].bytes, bytes);
    return within;
}
