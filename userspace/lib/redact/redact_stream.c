#include "lib/redact/redact.h"

void redact_stream(struct buffer *pending, const char *value, bool end, struct buffer *shown)
{
    size_t length = strlen(value);
    buffer_cut(pending, pending->length);
    const char *at = pending->data;
    const char *stop = at + pending->length;
    for (const char *found; (found = memmem(at, (size_t)(stop - at), value, length)); at = found + length) {
        buffer_add(shown, at, (size_t)(found - at));
        buffer_add_text(shown, REDACTED);
    }
    const char *newline = memrchr(at, '\n', (size_t)(stop - at));
    size_t kept = end ? 0 : (size_t)(stop - (newline ? newline + 1 : at));
    kept = kept < length ? kept : length - 1;
    buffer_add(shown, at, (size_t)(stop - at) - kept);
    buffer_drop(pending, pending->length - kept);
}
