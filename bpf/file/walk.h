/* Room for what does not fit on the stack. */
#pragma once

#include "file/locate.h"
#include "mark.h"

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

/* These programs can be preempted, so scratch space is taken from a pool, never per CPU. */
struct walk {
    __u64 busy;
    __u64 table; /* the key of its first page */
    __u64 salt;
    __u64 base; /* what addresses are counted from */
    __u64 dentry;
    __u64 fingerprint; /* of `dentry` */
    __u64 moving;      /* a dentry that was found in the middle of a rename, or zero */
    union position at;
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

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, WALKS);
    __type(key, __u32);
    __type(value, struct walk);
} walks __weak SEC(".maps");

static __always_inline struct walk *walk_at(__u32 index)
{
    return bpf_map_lookup_elem(&walks, &index);
}

/* Gives WALKS if all are taken. */
int take_walk(void);

static __always_inline void leave_walk(struct walk *walk)
{
    if (walk)
        __sync_lock_test_and_set(&walk->busy, 0);
}
