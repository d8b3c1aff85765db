/* Writes and rotates the files of the stored log. */
#pragma once

#include "lib/events/log_names.h"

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
