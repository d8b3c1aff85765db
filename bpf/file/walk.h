/* Room for what does not fit on the stack, while a file is located or a name in a temp folder is claimed. */
#pragma once

#include "file/locate.h"

#define WALKS 256
#define WALK_DEPTH 256

/* What a walk needs of a dentry. */
struct dentry_head {
    __u64 parent;
    __u64 inode;
    __u64 name;
    __u32 name_hash;
    __u32 name_length;
    __u64 sequence;
    __u64 bytes[7]; /* the start of the dentry, on kernels where one copy is the cheapest way to it */
};

struct walk {
    __u64 busy;
    __u64 table; /* the key of its first page */
    __u64 salt;
    __u64 base; /* what addresses are counted from */
    __u64 dentry;
    __u64 fingerprint; /* of `dentry` */
    __u64 moving;      /* a dentry that was found in the middle of a rename, or zero */
    union cached_state at;
    __u32 depth; /* of the names still to take */
    __u16 outcome;
    __u16 missed; /* the caller has looked for the file itself in the cache */
    __u64 name;
    __u64 hash;
    __u32 length;
    __u32 row;
    __u64 token; /* of the edge that is sought */
    __u32 from;
    int found;
    struct dentry_head head;
    __u64 below[WALK_DEPTH]; /* a ring, which keeps the highest of the dentries climbed */
    struct temp_name temp_name;
};

MAP(walks, ARRAY, WALKS, __u32, struct walk, 0);

int take_walk_index(void);
int read_head(struct dentry_head *head, __u64 address);

/* NULL if all are taken. */
static __always_inline struct walk *take_walk(void)
{
    __u32 index = take_walk_index();
    return bpf_map_lookup_elem(&walks, &index);
}

static __always_inline void leave_walk(struct walk *walk)
{
    if (walk)
        __sync_lock_test_and_set(&walk->busy, 0);
}

MAP(claims, HASH, TEMP_CLAIMS_TOTAL_MAX, struct temp_name, __u64, BPF_F_NO_PREALLOC);

int read_name(struct temp_name *key, __u64 address);

/* Whether the sandbox made this name, which lies directly in a temp folder. */
static __always_inline bool is_claimed(struct temp_name *scratch, __u64 dentry, __u32 slot_index)
{
    struct slot *slot = slot_at(slot_index);
    /* A removed file keeps its name, which the sandbox may have claimed since. */
    if (!slot || !READ_KERNEL((struct dentry *)dentry, d_hash.pprev))
        return false;
    read_name(scratch, dentry);
    __u64 *owner = bpf_map_lookup_elem(&claims, scratch);
    return owner && *owner == slot->temp_owner;
}
