/* The kernel's FUSE protocol, with what came after Linux 6.1's header. */
#pragma once

#include <linux/fuse.h>

#include "lib/base/base.h"

#define PROTOCOL_MINOR 40

#ifndef FUSE_PASSTHROUGH
#define FUSE_PASSTHROUGH (1ULL << 37)
#define FOPEN_PASSTHROUGH (1 << 7)
struct fuse_backing_map {
    int32_t fd;
    uint32_t flags;
    uint64_t padding;
};
#define FUSE_DEV_IOC_BACKING_OPEN _IOW(FUSE_DEV_IOC_MAGIC, 1, struct fuse_backing_map)
#define FUSE_DEV_IOC_BACKING_CLOSE _IOW(FUSE_DEV_IOC_MAGIC, 2, uint32_t)
#endif

#ifndef FUSE_EXPIRE_ONLY
#define FUSE_EXPIRE_ONLY (1 << 0)
#endif

/* Older headers have padding in the place of each one's last field. */

struct init_reply {
    uint32_t major;
    uint32_t minor;
    uint32_t max_readahead;
    uint32_t flags;
    uint16_t max_background;
    uint16_t congestion_threshold;
    uint32_t max_write;
    uint32_t time_gran;
    uint16_t max_pages;
    uint16_t map_alignment;
    uint32_t flags2;
    uint32_t max_stack_depth;
};

struct open_reply {
    uint64_t fh;
    uint32_t open_flags;
    int32_t backing_id;
};

struct entry_notice {
    uint64_t parent;
    uint32_t namelen;
    uint32_t flags;
};

/* The kernel's own flag, on an open that is part of an exec. */
#define OPEN_FOR_EXEC 0x20
