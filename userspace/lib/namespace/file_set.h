/* A bounded set of files in memory that several processes share. When crowded, it forgets an older one. */
#pragma once

#include "lib/base/base.h"

#define FILE_SET_CELLS (1 << 15)

struct file_set {
    uint64_t cells[FILE_SET_CELLS];
};

struct identity {
    uint64_t device;
    uint64_t inode;
    uint64_t mount;
    uint64_t birth;
};

/* An empty name means `fd` itself. */
int read_status(int fd, const char *name, struct statx *status);
uint64_t file_time(struct statx_timestamp time);
struct identity identity_of(const struct statx *status);
/* Stays the same when the file is renamed, and differs when its inode is used again. */
uint64_t file_key(const struct identity *identity);

bool file_set_has(const struct file_set *set, uint64_t key);
/* Whether it is new. */
bool file_set_add(struct file_set *set, uint64_t key);
void file_set_remove(struct file_set *set, uint64_t key);
