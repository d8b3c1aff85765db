/*
 * The stored log on disk. Each user has files of their own, so that the kernel decides who reads what, and
 * one user's flood cannot push out another's history. Generation 0 is the newest.
 */
#pragma once

#include "lib/base/base.h"

/* When an event leaves the last whole generation, it moves to the two after that if it is rare. */
#define LOG_WHOLE_GENERATIONS 8
#define LOG_GENERATIONS (LOG_WHOLE_GENERATIONS + 2)

struct log_name {
    char text[40];
};

struct log_name log_name(uid_t owner, int generation);
bool log_name_owner(const char *name, uid_t *owner);

struct log_files {
    char *path;
    int directory;
    int lock;
    gid_t readers;
    off_t generation_bytes;
};

/* Close the files after a failure too. */
int log_files_open(const char *directory, uint64_t user_bytes, struct log_files *files, struct error *error);
void log_files_close(struct log_files *files);

/* A user's newest file, for one writer at a time. */
struct log_end {
    const struct log_files *files;
    int fd;
    off_t size;
    bool was_torn; /* it ended with part of a line, which is now gone */
};

/* Makes the folder again if it is gone. Rotates first, if `may_rotate` and the file is full. */
int log_end_open(struct log_files *files, uid_t owner, bool may_rotate, struct log_end *end);
/* Returns how much was written. That is always whole lines, even on a full disk. */
size_t log_end_append(struct log_end *end, const char *lines, size_t length);
void log_end_close(struct log_end *end);
