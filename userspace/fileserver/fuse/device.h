/*
 * Messages on the FUSE device. Debian 12's libfuse knows neither passthrough nor O_TMPFILE, and cannot serve
 * a request again later.
 */
#pragma once

#include "fileserver/system.h"
#include "lib/namespace/fuse_protocol.h"

#define TRANSFER_BYTES_MAX (1 << 20)

struct request {
    const struct fuse_in_header *header;
    const void *body;
    struct node *node;
    pid_t thread;
    uint64_t waited; /* microseconds, if it was put off */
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
