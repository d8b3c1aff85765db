/* The host's files and threads, as both servers use them. */
#pragma once

#include "lib/namespace/helper.h"

/* Every filesystem has the same device inside, so their numbers are kept apart. */
uint64_t inode_number(uint64_t device, uint64_t inode);
uint64_t status_digest(const struct statx *status);
/* A file's times are coarse, so a second change soon after the first might not show in them. */
bool status_is_settled(const struct statx *status);

bool may_read(int fd, const struct statx *status);

/* Zero, or a negative errno, for what a system call returned. */
static inline int result_of(long returned)
{
    return returned < 0 ? -errno : 0;
}

static inline int access_of(int fd)
{
    return fcntl(fd, F_GETFL) & O_ACCMODE;
}

/* Each gives a descriptor, or a negative errno. */

/* With O_PATH, and not through a link. */
int open_name(int folder, const char *name);
/* Like open with O_PATH, for a path of any length, but refuses every symbolic link on the way. */
int open_exactly(const char *path);
/* Opens the same file anew. It fails with -EWOULDBLOCK rather than wait for another's lease. */
int reopen(int fd, int flags);
int duplicate_descriptor(int fd);

/* So that a slow call holds up no other. Fails if no thread can be made. */
int run_in_thread(void *(*work)(void *context), void *context);
