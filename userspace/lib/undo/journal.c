#include "lib/undo/journal.h"

#include "hash.h"

#define BLOCK_BYTES (16 << 10)
#define PAYLOAD_MAX (16 << 20)

static uint32_t checksum(const struct journal_record *record)
{
    const uint64_t *words = (const void *)record;
    uint64_t hash = record->size + 1;
    for (size_t word = 1; word < record_length(record) / sizeof *words; word++)
        hash = (hash ^ words[word] ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
    return hash >> 32;
}

const struct journal_record *journal_add(struct journal *journal, struct journal_record record,
                                         const void *payload)
{
    size_t length = record_length(&record);
    struct journal_record *added = (void *)buffer_room(&journal->unwritten, length);
    memset((char *)added + length - JOURNAL_ALIGNMENT, 0, JOURNAL_ALIGNMENT);
    *added = record;
    if (record.size)
        memcpy(added + 1, payload, record.size);
    added->check = checksum(added);
    journal->unwritten.length += length;
    return added;
}

int journal_flush(struct journal *journal)
{
    struct buffer *bytes = &journal->unwritten;
    for (size_t done = 0; done < bytes->length;) {
        ssize_t size =
            pwrite(journal->fd, bytes->data + done, bytes->length - done, (off_t)(journal->written + done));
        if (size < 0)
            return -errno;
        done += size;
    }
    journal->written += TAKE(bytes->length, 0);
    return 0;
}

static const void *read_bytes(struct journal *journal, uint64_t offset, size_t size)
{
    struct buffer *block = &journal->block;
    if (offset < journal->block_start || offset + size > journal->block_start + block->length) {
        size_t wanted = MAX(size, BLOCK_BYTES);
        block->length = 0;
        ssize_t got = pread(journal->fd, buffer_room(block, wanted), wanted, (off_t)offset);
        block->length = MAX(got, 0);
        journal->block_start = offset;
    }
    return offset + size <= journal->block_start + block->length
               ? block->data + (offset - journal->block_start)
               : NULL;
}

const struct journal_record *journal_read(struct journal *journal, uint64_t offset)
{
    if (offset >= journal->written && offset < journal_end(journal))
        return (const void *)(journal->unwritten.data + (offset - journal->written));
    const struct journal_record *record = read_bytes(journal, offset, sizeof *record);
    record =
        record && record->size <= PAYLOAD_MAX ? read_bytes(journal, offset, record_length(record)) : NULL;
    return record && record->check == checksum(record) ? record : NULL;
}

void journal_close(struct journal *journal)
{
    close_descriptor(&journal->fd);
    buffer_free(&journal->unwritten);
    buffer_free(&journal->block);
}
