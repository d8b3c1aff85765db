/* A bounded set of files in memory that several processes share. When crowded, it forgets an older one. */
#pragma once

#include "fileserver/fuse/nodes.h"

#define FILE_SET_CELLS (1 << 15)

struct file_set {
    uint64_t cells[FILE_SET_CELLS];
};

/* Maps a file of the set's size, or fresh memory for -1. NULL on failure. */
struct file_set *file_set_map(int fd);

/* Stays the same when the file is renamed, and differs when its inode is used again. */
uint64_t file_key(const struct identity *identity);

bool file_set_has(const struct file_set *set, uint64_t key);
/* Whether it is new. */
bool file_set_add(struct file_set *set, uint64_t key);
void file_set_remove(struct file_set *set, uint64_t key);
