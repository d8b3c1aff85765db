/* Small steps for parsers of text. */
#pragma once

#include "lib/base/base.h"

/* Moves past `expected`, if the text starts with it. */
static inline bool scan_past(const char **text, const char *expected)
{
    const char *rest = text_after(*text, expected);
    *text = rest ?: *text;
    return rest;
}

/* Takes the next line, with its line feed if it has one. False at the end. */
static inline bool scan_line(struct blob *rest, struct blob *line)
{
    if (!rest->size)
        return false;
    const char *start = rest->data, *end = memchr(start, '\n', rest->size);
    *line = (struct blob){rest->data, end ? (size_t)(end + 1 - start) : rest->size};
    *rest = (struct blob){(char *)start + line->size, rest->size - line->size};
    return true;
}

/* From 1. */
static inline unsigned line_number_at(const char *start, const char *place)
{
    unsigned line = 1;
    for (; start < place; start++)
        line += *start == '\n';
    return line;
}

static inline bool blob_starts_with(struct blob blob, const char *start)
{
    return blob.size >= strlen(start) && memcmp(blob.data, start, strlen(start)) == 0;
}

/* A copy of what comes before the first space or tab. */
static inline char *first_word(const char *text)
{
    return copy_start(text, strcspn(text, " \t"));
}

/* A copy that ends with a NUL. */
static inline char *blob_to_text(struct blob blob)
{
    char *text = allocate(blob.size + 1, 1);
    return blob.size ? memcpy(text, blob.data, blob.size) : text;
}
