/* Learns of each change that is made outside, so that the kernel may cache names and attributes for long. */
#pragma once

#include "fileserver/fuse/nodes.h"

/* Each gives a descriptor to wait on, or -1. With no inotify instance or watch to be had, nothing is cached.
 */
int watcher_open(void);
int watcher_open_mounts(void);
void watcher_read(void);
void watcher_read_mounts(void);

/* Says that the sandbox has just made or removed this name, which inotify will tell of too. */
void watcher_expect(const struct node *folder, const char *name);
/* After each request. */
void watcher_read_expected(void);

void watcher_add(struct node *folder, int fd);
/*
 * A watch begins with lost names alone, so that filling a new folder makes no events. This widens it, and
 * says whether it was wide before, and so when a status was read.
 */
bool watcher_tells_of_attributes(struct node *folder);
void watcher_remove(struct node *folder);
/* Whether a folder went unwatched for want of room, since the last call. */
bool watcher_ran_short(void);
