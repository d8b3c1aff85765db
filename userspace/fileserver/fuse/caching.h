/*
 * What the kernel may cache. inotify tells of an outside change only once it is made, so whatever is likely
 * to be shared is never cached: a missing name, a file that stays open or has just changed, and what a
 * program inside watches.
 */
#pragma once

#include "fileserver/fuse/device.h"
#include "fileserver/fuse/nodes.h"

/* notifier.c: each notice takes effect a moment later */

int notifier_start(void);
/* The kernel asks for the name again at its next use. */
void notifier_expire(const struct node *folder, const char *name);
/* Uses a path, so that the kernel learns what became of a folder that a process may be in. */
void notifier_look_up(const char *path);
/* Writes a file's changed pages back, and drops all. Returns a number for `notifier_has_done`. */
uint64_t notifier_flush(const struct node *file);
bool notifier_has_done(uint64_t number);

/* watches.c: with no inotify instance or watch to be had, nothing is cached */

/* Or -1. */
extern int watches_inotify;

void watches_open(void);
void watch_add(struct node *folder, int fd);
/*
 * A watch begins with lost names alone, so that filling a new folder makes no events. This widens it, and
 * says whether it was wide before, and so when a status was read.
 */
bool watch_tells_of_attributes(struct node *folder);
void watch_remove(struct node *folder);
/* The first folder that has this watch, from the start or after `folder`; or NULL. */
struct node *watch_next_folder(int watch, const struct node *folder);
/* Whether a folder went unwatched for want of room, since the last call. */
bool watches_ran_short(void);

/* caching.c */

/* Each fills in a reply, and notes what the kernel has. */
void cache_describe_name(struct node *node, const struct statx *status, struct fuse_entry_out *entry);
void cache_describe_attributes(struct node *node, const struct statx *status, struct fuse_attr_out *reply);
/* At an open: whether the kernel may keep the pages or the listing that it has. */
bool cache_keeps_content(struct node *node, const struct statx *status);
/* Whether it was opened before, and inotify has told of no change since. */
bool cache_has_listing(const struct node *folder);
/* A read makes the kernel ask for the time of access, and the next listing renews it most cheaply. */
void cache_note_read(struct node *file);
/* Returns whether the folder was quiet until now. */
bool cache_note_contention(struct node *folder);
/* For a node that an outsider has moved to `path`. */
void cache_note_move(struct node *node, const char *path);
/* copy_file_range stops at the size that the kernel knows. -ESTALE has it ask for the new one. */
int cache_check_at_open(struct node *file, const struct statx *status, pid_t thread);
void cache_drop_attributes(struct node *node);
void cache_drop_name(struct node *node);
/*
 * Whether the thread may have come to the node by a name that is gone. ESTALE then has the kernel look the
 * path up again. It says so once for each name, since the thread may as well have come by a descriptor.
 */
bool cache_may_have_misled(const struct node *node, pid_t thread);

/* outside_changes.c */

/* Says that the sandbox has just made or removed this name, which inotify will tell of too. */
void changes_expect(const struct node *folder, const char *name);
/* After each request. */
void changes_read_expected(void);
void changes_read(void);
/* Gives a descriptor that tells when `changes_read_mounts` is due, or -1. */
int changes_open_mounts(void);
void changes_read_mounts(void);
/* After a change of its mode, which may keep the user from passing through it. */
void changes_check_folder(struct node *folder);
/* For a node that a program inside begins to watch. */
void changes_note_inner_watch(struct node *node);
