/* Files that only their owner's sandboxes may open: see include/closed_files.h. */
#pragma once

#include "closed_files.h"
#include "shared/sandbox.h"

/* How many closed files have each remainder of an inode number, so that most opens need no search. */
MAP(closed_counts, ARRAY, ALL_EXPECTED + 1, __u32, __s32, 0);

static __always_inline __s32 *closed_count(__u32 index)
{
    return bpf_map_lookup_elem(&closed_counts, &index);
}

static __always_inline bool may_be_closed(struct inode *inode)
{
    __s32 *count = closed_count((__u32)inode->i_ino % CLOSED_CELLS);
    return count && *count;
}

/* `slot` may be OUTSIDE. With `overwrites`, the caller is about to replace all of the content. */
int is_closed_to(__u64 inode, int slot, int overwrites);

static __always_inline bool is_kept_from(struct inode *inode, int slot, bool overwrites)
{
    return may_be_closed(inode) && is_closed_to(number_of(inode), slot, overwrites);
}

/* Whether it has what a sandbox of this workspace put there, and nothing of an outsider's. */
int is_held_for(__u64 inode, __u32 slot);

/* These give zero or a positive errno. EAGAIN says that the holder must look at the file again. */

/* Closes the file if it is open, and adds to its state. */
int close_file(__u64 inode, __u64 owner, __u64 state);
/* The same for one that must be closed already, and have none of `refused`. */
#define BY_WRITER (1 << 7) /* in `refused`: the caller has it open for writing */
int change_closed_file(__u64 inode, __u64 owner, __u64 state, __u64 refused);
/* The file that this thread is about to make at the dentry is closed from its first moment. */
int close_when_made(__u64 dentry, __u64 owner);

static __always_inline __u64 owner_of_slot(__u32 index)
{
    struct slot *slot = slot_at(index);
    return slot ? slot->temp_owner : 0;
}
