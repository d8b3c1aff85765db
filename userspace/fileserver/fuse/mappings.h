/*
 * Where the kernel cannot use the real file, it keeps a second copy in pages of its own. A read asks first
 * whether those are still right. A shared mapping cannot ask, so it holds a lease: an outsider's open waits
 * until the pages are written back and dropped, and the mapping then waits until the outsider has closed the
 * file. If that takes too long, it fails.
 */
#pragma once

#include "fileserver/fuse/device.h"
#include "fileserver/fuse/nodes.h"

/* Before a read. It alters the reply so that the kernel drops the pages, unless they are surely right. */
void mappings_revalidate(const struct handle *reader, const struct statx *status, struct fuse_attr *reply);

/* Before a shared mapping is made. Gives zero, TRY_LATER, or -ENODEV if an outsider shares the file. */
int mappings_begin(struct node *node);
bool mappings_exist(const struct node *node);
/* Whether only readers map it, and they wait for an outsider. Another reader then does without the pages. */
bool mappings_are_waiting(const struct node *node);
/* Like `reopen`, without breaking the server's own lease. */
int mappings_reopen(struct node *node, int fd, int flags);
void mappings_add_handle(struct node *node);
/* When the node's last handle is closed. */
void mappings_end(struct node *node);

/* For a request that fills pages. Gives zero, TRY_LATER or -EIO. */
int mappings_admit(const struct request *request);

/* When a lease is being broken. */
void mappings_check_leases(void);
/* Between requests. Returns whether an outsider is waiting. */
bool mappings_advance(void);
