/* Text that grows. All zeroes is the empty buffer; once anything is added, `data` ends with a NUL. */
#pragma once

#include "lib/base/memory.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_free)
void buffer_free(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t more);

/* Room for `more` bytes and a NUL, at the end. `buffer_cut` then says how far it was filled. */
static inline char *buffer_room(struct buffer *buffer, size_t more)
{
    if (!buffer->data || buffer->capacity - buffer->length <= more)
        buffer_grow(buffer, more);
    return buffer->data + buffer->length;
}

static inline void buffer_cut(struct buffer *buffer, size_t length)
{
    buffer_room(buffer, 0);
    buffer->length = length;
    buffer->data[length] = '\0';
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    char *end = mempcpy(buffer_room(buffer, length), bytes, length);
    *end = '\0';
    buffer->length += length;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_number(struct buffer *buffer, uint64_t number);
__attribute__((format(printf, 2, 3))) void buffer_format(struct buffer *buffer, const char *format, ...);
/* Removes the first `length` bytes. */
void buffer_drop(struct buffer *buffer, size_t length);
