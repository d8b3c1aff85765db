#pragma once

#include "mark.h"
#include "shared/kernel.h"

struct {
    __uint(type, BPF_MAP_TYPE_INODE_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct mark);
} marks __weak SEC(".maps");

/* These take only a pointer that the verifier has followed from a hook's arguments. */
static __always_inline struct mark *find_mark(struct inode *inode)
{
    return inode ? bpf_inode_storage_get(&marks, inode, NULL, 0) : NULL;
}

static __always_inline struct mark *make_mark(struct inode *inode)
{
    return inode ? bpf_inode_storage_get(&marks, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE) : NULL;
}
