/*
 * File locks. A table settles them among the sandbox's processes, and their union is held on the real file,
 * so that they hold against the user's own tools and other sandboxes.
 */
#pragma once

#include "fileserver/fuse/device.h"
#include "fileserver/fuse/nodes.h"

int serve_test_lock(const struct request *request);
int serve_set_lock(const struct request *request);

/* Drops the locks of an owner, or those that were taken through a handle. */
void locks_drop_owner(struct node *node, uint64_t owner);
void locks_drop_handle(const struct handle *handle);

/* The descriptor that holds the real file's locks, or -1. */
int locks_descriptor(const struct node *node);
/* Locks every byte against outsiders until the node's last handle is closed. */
int locks_reserve(struct node *node, int fd);
