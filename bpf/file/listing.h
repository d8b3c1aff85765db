/*
 * A hook cannot take a hidden file out of a listing, and a program that walks a tree fails on a name with no
 * status. So a thread sees the status while it has only listed folders since it listed that one.
 */
#pragma once

#include "shared/sandbox.h"

#define LISTER_CELLS 2048
#define FILTER_WORDS 4

struct lister {
    __u64 thread;
    __u64 folders[FILTER_WORDS]; /* a Bloom filter */
};

MAP(listers, ARRAY, LISTER_CELLS, __u32, struct lister, 0);

#define FOLDER_BIT(inode, word) (1ULL << (((inode)*0x9e3779b97f4a7c15ULL) >> (58 - 6 * (word)) & 63))

static __always_inline struct lister *lister_of(__u32 thread)
{
    __u32 index = thread % LISTER_CELLS;
    return bpf_map_lookup_elem(&listers, &index);
}

static __always_inline void note_listing_or_open(struct inode *inode)
{
    __u32 thread = bpf_get_current_pid_tgid();
    struct lister *lister = lister_of(thread);
    if (!lister)
        return;
    if ((inode->i_mode & S_IFMT) != S_IFDIR) {
        if (lister->thread == thread)
            lister->thread = 0;
        return;
    }
    if (lister->thread != thread)
        *lister = (struct lister){.thread = thread};
#pragma unroll
    for (int word = 0; word < FILTER_WORDS; word++)
        lister->folders[word] |= FOLDER_BIT(inode->i_ino, word);
}
