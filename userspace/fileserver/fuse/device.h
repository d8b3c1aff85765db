/*
 * Messages on the FUSE device. Debian 12's libfuse knows neither passthrough nor O_TMPFILE, and cannot serve
 * a request again later.
 */
#pragma once

#include "fileserver/system.h"
#include "lib/namespace/fuse_protocol.h"

#define PROTOCOL_MINOR 40
#define TRANSFER_BYTES_MAX (1 << 20)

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

struct request {
    const struct fuse_in_header *header;
    const void *body;
    struct node *node;
    pid_t thread;
    uint64_t waited; /* microseconds, if it was put off */
    uint64_t serial; /* one more than that of the request served before it */
};

/* What a handler returns, if not zero or a negative errno, which are sent as they are. */
enum {
    REPLIED = 1,
    TRY_LATER,
};

extern int fuse_device;

/* Each returns REPLIED. */
int reply(const struct request *request, const void *bytes, size_t size);
int reply_result(uint64_t unique, int result);
/* Returns zero, or a negative errno. */
int send_notice(int device, enum fuse_notify_code code, struct blob fixed, const char *name);
