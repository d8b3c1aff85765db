/*
 * From a node to its real file. A descriptor that is at hand is used as it is while inotify would have told
 * of any move. Otherwise the name is looked up again, and if it has gone, the descriptor tells where to.
 *
 * An open descriptor keeps its mount busy. So only folders on the root's and the workspace's mounts keep one,
 * and any other node loses its own within a moment.
 */
#pragma once

#include "fileserver/fuse/nodes.h"

void node_files_open(void);
/*
 * Whether the root or the workspace is on overlayfs. The kernel stacks only two filesystems on a third, so
 * either the real files may lie on an overlay, or the sandbox may mount one.
 */
bool node_files_are_layered(void);

/*
 * A descriptor, perhaps O_PATH, which stays the node's and lasts until the request is answered. The node's
 * place is right afterwards. Fails with -ESTALE if the file is lost.
 */
int node_reach(struct node *node);
/* The same for a folder in which names are to be looked up or judged. */
int node_enter(struct node *folder);
/* One that is open already, or -1. */
int node_descriptor(const struct node *node);
int node_status(struct node *node, struct statx *status);
/* A shortcut to a descriptor of the caller's own. -ESTALE says to take the long way. */
int node_open_by_name(struct node *node, int flags, struct statx *status);
/* Looks whether the name still leads to it. Unless `urgent` or cached, that waits for its next use. */
void node_check_name(struct node *node, bool urgent);
/* For a pinned node whose name leads to another file now. */
void node_rebind(struct node *node, const struct statx *status);

/* Each takes over a descriptor for the node's file: for the next few requests, or for as long as the node. */
void node_hold(struct node *node, int fd);
void node_hold_removed(struct node *node, int fd);
/* Between requests. Returns whether any descriptor is left to close later. */
bool node_files_trim(void);
/* Closes those that were there at the last call already. */
void node_files_age(void);

/*
 * Most files are opened, read from the backing file or a cached listing, and closed at once. So such a handle
 * gets a descriptor, and the kernel stops caching the attributes, only when more is asked of it or it stays
 * open.
 */
bool node_may_open_briefly(const struct node *node);
void node_open_briefly(struct node *node);
void node_complete_handles(struct node *node);

bool node_may_be_backed(const struct node *node);
/* Has the kernel use the real file for the node's next handles, where it can. */
void node_add_backing(struct node *node, int fd, const struct statx *status);
/* Neither does anything while a handle is open. The second keeps it for the next open if that is harmless. */
void node_drop_backing(struct node *node);
void node_rest_backing(struct node *node);

void node_close(struct node *node);
