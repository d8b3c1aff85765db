#include "lib/undo/git_index.h"

#include <endian.h>

#include "hash.h"

#define INDEX_BYTES_MAX (64 << 20)
#define HEADER_BYTES 12
#define MODE_OFFSET 24
#define STATUS_BYTES 40
#define SHA1_BYTES 20
#define SHA256_BYTES 32
#define EXTENDED_FLAG 0x40

uint32_t git_folder_of(const struct history *history, uint32_t name)
{
    uint32_t outermost = 0;
    for (; name; name = name_at(history, name)->folder) {
        const char *text = history_text(history, name);
        if (strcmp(text, ".git") == 0)
            return name;
        if (strcmp(text, ".bare") == 0 || strcmp(strrchr(text, '.') ?: "", ".git") == 0)
            outermost = name;
    }
    return outermost;
}

bool is_git_object(const struct history *history, uint32_t name, uint32_t repository)
{
    for (; name != repository; name = name_at(history, name)->folder) {
        const char *above = history_text(history, name_at(history, name)->folder);
        if (strcmp(history_text(history, name), "objects") == 0 && strcmp(above, "heads") != 0 &&
            strcmp(above, "tags") != 0)
            return true;
    }
    return false;
}

bool is_git_ref_or_index(const struct history *history, uint32_t name, uint32_t repository)
{
    if (words_have(WORDS("HEAD", "index", "packed-refs"), history_text(history, name)))
        return true;
    for (; name != repository; name = name_at(history, name)->folder)
        if (words_have(WORDS("refs", "reftable"), history_text(history, name)))
            return true;
    return false;
}

bool is_git_index(const struct history *history, uint32_t name)
{
    return strcmp(history_text(history, name), "index") == 0 && git_folder_of(history, name);
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return be32toh(word);
}

/* The index does not say how long its object names are. With the wrong length, the names' own lengths are
 * off. */
static uint64_t digest_entries(const uint8_t *bytes, size_t size, size_t name_bytes)
{
    uint32_t version = word_at(bytes + 4), count = word_at(bytes + 8);
    uint64_t digest = count + 1;
    size_t at = HEADER_BYTES, last_length = 0;
    for (; count; count--) {
        size_t flags = at + STATUS_BYTES + name_bytes;
        if (flags + 4 > size)
            return 0;
        size_t path = flags + (bytes[flags] & EXTENDED_FLAG ? 4 : 2), kept = 0;
        /* In version 4 a path starts with how much of the last one to drop. */
        for (size_t dropped = -1, more = version == 4; more && path < size; more = bytes[path++] & 0x80) {
            dropped = (dropped + 1) << 7 | (bytes[path] & 0x7f);
            kept = last_length - dropped;
        }
        const uint8_t *end = path < size ? memchr(bytes + path, 0, size - path) : NULL;
        last_length = end ? kept + (end - bytes - path) : 0;
        if (!end || MIN(last_length, 0xfff) != ((bytes[flags] << 8 | bytes[flags + 1]) & 0xfffU))
            return 0;
        digest = hash_bytes(digest + word_at(bytes + at + MODE_OFFSET), bytes + at + STATUS_BYTES,
                            end - bytes - at - STATUS_BYTES);
        at = version == 4 ? (size_t)(end + 1 - bytes) : at + roundup(end + 1 - bytes - at, 8);
    }
    return digest;
}

uint64_t git_index_digest_of(struct blob index)
{
    if (index.size < HEADER_BYTES || memcmp(index.data, "DIRC", 4) != 0)
        return 0;
    return digest_entries(index.data, index.size, SHA1_BYTES)
               ?: digest_entries(index.data, index.size, SHA256_BYTES);
}

uint64_t git_index_digest(const struct location *location)
{
    AUTO_CLOSE int fd = location_open_file(location, O_RDONLY);
    AUTO_BUFFER struct buffer bytes = {0};
    if (fd < 0 || read_descriptor(fd, INDEX_BYTES_MAX, &bytes) < 0)
        return 0;
    return git_index_digest_of((struct blob){bytes.data, bytes.length});
}
