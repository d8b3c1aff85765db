/*
 * From a dentry to its state in a sandbox's automaton.
 *
 * States are cached under a fingerprint of the whole chain of dentries up to the filesystem's root. A rename
 * changes a dentry's sequence, and so the fingerprint of everything beneath it: nothing is ever invalidated,
 * and nothing else is disturbed.
 */
#pragma once

#include "decide_file.h"
#include "shared/sandbox.h"

#define CACHE_ENTRIES (1 << 16)
#define QUICK_DEPTH_MAX 40

/* The kernel keeps a file table in pages. */
struct page {
    char bytes[TABLE_PAGE];
};

MAP(pages, HASH, 1 << 19, __u64, struct page, BPF_F_NO_PREALLOC);

static __always_inline const void *page_item(const struct page *page, __u64 offset, __u32 size)
{
    opaque(offset);
    if (!page || offset > TABLE_PAGE - size)
        return NULL;
    opaque(offset);
    return &page->bytes[offset];
}

/* Here a table is the key of its first page. */
SHARED_FUNCTION const void *table_item(const void *table, __u32 offset, __u32 size)
{
    __u64 key = *(const __u64 *)table + offset / TABLE_PAGE;
    return page_item(bpf_map_lookup_elem(&pages, &key), offset % TABLE_PAGE, size);
}

/* One word, so that the cache can check that it was read whole. */
union cached_state {
    __u64 word;
    struct {
        __u32 number; /* of the state */
        __u16 flags;
        __u8 rights;
        __u8 owned : 1;
        __u8 in_temp_root : 1;
        __u8 reviewed : 1; /* the holder hears of a write */
    };
};

static __always_inline bool is_claimable(union cached_state at)
{
    return at.in_temp_root && at.flags & FILE_VOLATILE;
}

struct location {
    __u64 dentry;
    __u64 fingerprint; /* zero until it is taken */
    __u64 salt;        /* the policy for which `at` holds; zero while it is unknown */
    union cached_state at;
    __u16 slot;
    /* The rest is set by complete_location, which of the facts knows only `audit`. */
    __u8 unexpected;
    __u8 unexpected_firm;
    struct file_facts facts;
    struct file_state state;
};

struct cache_entry {
    __u64 check;
    __u64 word;
};

MAP(cache, ARRAY, CACHE_ENTRIES, __u32, struct cache_entry, 0);

static __always_inline __u64 salt_of(const struct machine *machine, const struct slot *slot, __u32 generation)
{
    const __u64 *keys = machine->salt_keys;
    return (slot->id * keys[0] + machine->epoch * keys[1] + generation * keys[2]) | 1;
}

/* A fingerprint is the sum of these, so that an ancestor's is found by subtraction. */
static __always_inline __u64 chain_term(const __u64 keys[3], __u64 address, __u32 name_hash, __u32 sequence)
{
    return (address + keys[0]) * (name_hash + keys[1] + sequence * keys[2]);
}

/* The inode tells apart two files that got the same dentries' memory and the same hash of a name. */
static __always_inline __u64 cache_key(__u64 salt, __u64 fingerprint, __u64 inode, __u32 generation)
{
    return hash_word(fingerprint + salt, inode ^ ((__u64)generation << 32));
}

static __always_inline struct cache_entry *cache_entry(__u64 key)
{
    __u32 index = key % CACHE_ENTRIES;
    return bpf_map_lookup_elem(&cache, &index);
}

static __always_inline __u64 cache_check(__u64 key, __u64 word)
{
    return key + word * 0x9e3779b97f4a7c15ULL;
}

static __always_inline bool cache_find(__u64 key, union cached_state *at)
{
    struct cache_entry *entry = cache_entry(key);
    if (!entry)
        return false;
    at->word = read_once(entry->word);
    return read_once(entry->check) == cache_check(key, at->word);
}

/* True if the cache knows the place. It takes only a pointer that the verifier has followed. */
static __always_inline bool locate_quickly(struct location *place, __u32 slot_index, struct dentry *dentry,
                                           struct inode *inode)
{
    /* An initialiser would clear it two bytes at a time. */
    __builtin_memset(place, 0, sizeof *place);
    place->dentry = (__u64)dentry;
    place->slot = slot_index;
    struct machine *machine = the_machine();
    struct slot *slot = slot_at(slot_index);
    if (!slot)
        return false;
    /* The difference of two pointers is the one number that the verifier lets us make of them. */
    const char *base = (const char *)dentry->d_sb;
    __u64 fingerprint = 0;
#pragma nounroll
    for (int depth = 0;; depth++) {
        __u64 address = (const char *)dentry - base;
        opaque(address);
        fingerprint +=
            chain_term(machine->chain_keys, address, dentry->d_name.hash, dentry->d_seq.seqcount.sequence);
        struct dentry *parent = dentry->d_parent;
        if (parent == dentry)
            break;
        if (depth == QUICK_DEPTH_MAX)
            return false;
        dentry = parent;
    }
    place->fingerprint = fingerprint;
    __u64 salt = salt_of(machine, slot, read_once(slot->generation));
    if (!inode || !cache_find(cache_key(salt, fingerprint, inode->i_ino, inode->i_generation), &place->at))
        return false;
    place->salt = salt;
    return true;
}

/* Each fills in the rest. What cannot be located gets a state that denies everything. */
int complete_location(struct location *place);
/* For a name that lies in no folder: `place->dentry` is not used. */
int locate_name(struct location *place, enum pseudo_root root, __u64 name, __u32 length);
