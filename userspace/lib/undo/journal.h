/* A file of records that only grows. Each has a checksum, so whatever a crash cut short is left out. */
#pragma once

#include "lib/base/base.h"

#define JOURNAL_FILE "journal"
#define JOURNAL_ALIGNMENT 8
/* How much may wait in memory. */
#define JOURNAL_BATCH_BYTES (64 << 10)

/* The payload follows, and then zeroes up to the alignment. history.h gives the fields their meaning. */
struct journal_record {
    uint32_t check;
    uint32_t size; /* of the payload */
    uint16_t kind;
    uint16_t flags;
    uint32_t name;
    uint32_t file;
    uint32_t number;
};

struct journal {
    int fd;           /* -1 while all of it is in memory */
    uint64_t written; /* where `unwritten` begins */
    struct buffer unwritten;
    struct buffer block; /* what was read last */
    uint64_t block_start;
};

static inline uint64_t journal_end(const struct journal *journal)
{
    return journal->written + journal->unwritten.length;
}

static inline uint64_t record_length(const struct journal_record *record)
{
    return roundup(sizeof *record + record->size, JOURNAL_ALIGNMENT);
}

/* The result lasts until the next call on the journal, as it does for `journal_read`. */
const struct journal_record *journal_add(struct journal *journal, struct journal_record record,
                                         const void *payload);
/* After a failure nothing is lost, and it may be tried again. */
int journal_flush(struct journal *journal);
/* NULL at the end, or if the record is damaged. */
const struct journal_record *journal_read(struct journal *journal, uint64_t offset);
void journal_close(struct journal *journal);
