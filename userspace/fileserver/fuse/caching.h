/*
 * What the kernel may cache. inotify tells of an outside change only once it is made, so whatever is likely
 * to be shared is never cached: a missing name, a file that stays open or has just changed, and what a
 * program inside watches.
 */
#pragma once

#include "fileserver/fuse/nodes.h"
#include "lib/namespace/fuse_protocol.h"

/* Each fills in a reply, and notes what the kernel has. */
void cache_describe_name(struct node *node, const struct statx *status, struct fuse_entry_out *entry);
void cache_describe_attributes(struct node *node, const struct statx *status, struct fuse_attr_out *reply);
/* At an open: whether the kernel may keep the pages or the listing that it has. */
bool cache_keeps_content(struct node *node, const struct statx *status);
/* Whether it was opened before, and inotify has told of no change since. */
bool cache_has_listing(const struct node *folder);

void cache_drop_attributes(struct node *node);
/* A read makes the kernel doubt the time of access, and the next listing is the cheapest way to renew it. */
void cache_note_read(struct node *file);
/* copy_file_range stops at the size that the kernel knows. -ESTALE has it look the name up, and learn the new
 * one. */
int cache_check_at_open(struct node *file, const struct statx *status, pid_t thread);
void cache_drop_name(struct node *node);
/* For a node that a program inside begins to watch. */
void cache_stop(struct node *node);
/* After a change of its mode, which may keep the user from passing through it. */
void cache_check_folder(struct node *folder);
/* Returns whether the folder was quiet until now. */
bool cache_note_contention(struct node *folder);

/*
 * Whether the thread may have come to the node by a name that is gone. ESTALE then has the kernel look the
 * path up again. It says so once for each name, since the thread may as well have come by a descriptor.
 */
bool cache_may_have_misled(const struct node *node, pid_t thread);
