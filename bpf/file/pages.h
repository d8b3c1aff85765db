/* How the kernel side reads a file table. Only file_table.h includes this. */
#pragma once

#include "shared/kernel.h"

struct page {
    char bytes[TABLE_PAGE];
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 18);
    __type(key, __u64);
    __type(value, struct page);
} pages __weak SEC(".maps");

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
