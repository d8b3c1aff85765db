/* Keeps a secret whose value is known out of events and out of a command's output. */
#include "lib/redact/redact.h"

#define MULTIPLIER 0x01000193U

/* Host names are reported in lower case. */
static uint32_t weight(char byte)
{
    return (uint32_t)tolower((unsigned char)byte);
}

char *redact_fingerprint(const char *value)
{
    uint32_t hash = 0;
    for (const char *at = value; *at; at++)
        hash = hash * MULTIPLIER + weight(*at);
    return format_text("%zu:%u", strlen(value), hash);
}

static char *redact_value(const char *text, size_t length, uint32_t wanted)
{
    struct buffer out = {0};
    uint32_t hash = 0;
    uint32_t oldest = 1; /* the factor of the byte that leaves the window */
    const char *copied = text;
    for (const char *at = text; *at; at++) {
        size_t seen = (size_t)(at - text);
        hash = hash * MULTIPLIER + weight(*at);
        if (seen < length)
            oldest *= MULTIPLIER;
        else
            hash -= oldest * weight(at[-(ptrdiff_t)length]);
        if (hash != wanted || (size_t)(at + 1 - copied) < length)
            continue;
        buffer_add(&out, copied, (size_t)(at + 1 - copied) - length);
        buffer_add_text(&out, REDACTED);
        copied = at + 1;
    }
    buffer_add_text(&out, copied);
    return out.data;
}

void redact_value_in_event(struct event *event, const char *fingerprint, strings *storage)
{
    char *rest;
    size_t length = strtoul(fingerprint, &rest, 10);
    uint32_t hash = *rest ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0;
    const char **texts[] = {&event->target, &event->exe, &event->interpreter, &event->detail, &event->cwd};
    for (size_t i = 0; length && i < COUNT_OF(texts); i++) {
        if (!*texts[i])
            continue;
        vector_push(storage, redact_value(*texts[i], length, hash));
        *texts[i] = storage->items[storage->count - 1];
    }
    event->argv = NULL;
    event->argv_length = 0;
}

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
    kept = MIN(kept, length - 1);
    buffer_add(shown, at, (size_t)(stop - at) - kept);
    buffer_drop(pending, pending->length - kept);
}
