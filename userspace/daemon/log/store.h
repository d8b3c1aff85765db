/*
 * Writes lines to the stored log in batches. A batch waits in a mapped file, so that if the supervisor is
 * killed, the next one writes it, and writes no line twice. What the disk refuses waits there too. Past a
 * bound it is counted, and the count is stored as a `lost` event once the disk has room.
 */
#pragma once

#include "lib/events/event.h"
#include "lib/events/log_names.h"

#define AUDIT_GROUP "agentguard"

struct log_files {
    char *path;
    int directory;
    int lock;
    gid_t readers;
    off_t generation_bytes;
};

struct store {
    struct log_files files;
    struct spool *spool;
    uint64_t *seq; /* the number of the last event, which carries on after a restart */
    struct buffer lines;
    VECTOR(struct blob) gathered; /* where each of `lines` lies in the spool */
    VECTOR(uid_t) refused;        /* the users whose lines the last flush left waiting */
    size_t backlog;               /* where the last of those lines ends */
    uint64_t waiting;             /* how many events those lines stand for */
    uint64_t lost;                /* how many have found no room since the store was opened */
};

int store_open(const char *directory, const char *spool, uint64_t user_bytes, struct store **store,
               struct error *error);
void store_close(struct store *store);
void store_add(struct store *store, uid_t owner, const struct buffer *line);
/* False if events or a loss are still to be recorded, so that it should be called again later. */
bool store_flush(struct store *store);

/* A user's newest file, for one writer at a time. */
struct log_end {
    const struct log_files *files;
    int fd;
    off_t size;
    bool was_torn; /* it ended with part of a line, which is now gone */
};

/* Makes the folder if it is missing. */
int log_files_open(struct log_files *files, struct error *error);
/* Makes the folder again if it is gone. Rotates first, if `may_rotate` and the file is full. */
int log_end_open(struct log_files *files, uid_t owner, bool may_rotate, struct log_end *end);
/* Returns how much was written. That is always whole lines, even on a full disk. */
size_t log_end_append(struct log_end *end, const char *lines, size_t length);
void log_end_close(struct log_end *end);
