/* In a temp folder, a sandbox has the names that it made there, with all beneath them. */
#pragma once

#include "mark.h"
#include "shared/sandbox.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, TEMP_CLAIMS_TOTAL_MAX);
    __type(key, struct temp_name);
    __type(value, __u64);
} claims __weak SEC(".maps");

/* An overlay numbers a folder anew each time that it is read in, so there it goes by its last two names. */
#define FOLDER_NUMBER(magic, inode) ((magic) == OVERLAYFS_SUPER_MAGIC ? 0 : (inode))

int read_name(struct temp_name *key, __u64 address);

/* `scratch` lies in a map, because a walk has no room for a name on its stack. */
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

/* Zero, or -EACCES past the limit, which it reports. */
int claim_name(__u64 dentry, __u32 slot);
/* For the sandbox's own file, which it is removing. */
int drop_claim(__u64 dentry, __u32 slot);
/* For a name that somebody else is about to take. If it fails, so must the call. */
int release_claim(__u64 dentry, __u64 folder_number);

static __always_inline int release_name(__u64 dentry, const struct path *folder)
{
    struct inode *inode = folder->dentry->d_inode;
    return release_claim(dentry, FOLDER_NUMBER(inode->i_sb->s_magic, inode->i_ino));
}
