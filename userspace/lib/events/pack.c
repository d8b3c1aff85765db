/* The struct, in which a pointer says only whether there is such a text, then the texts and the arguments. */
#include "lib/events/pack.h"

#define TEXTS_OF(event)                                                                                      \
    (const char **[])                                                                                        \
    {                                                                                                        \
        &event.sandbox, &event.op, &event.target, &event.rule, &event.exe, &event.address,                   \
            &event.interpreter, &event.detail, &event.cwd, NULL                                              \
    }

void event_pack(const struct event *event, struct buffer *packed)
{
    struct event fixed = *event;
    buffer_cut(packed, 0);
    buffer_add(packed, &fixed, sizeof fixed);
    for (const char ***text = TEXTS_OF(fixed); *text; text++) {
        if (**text)
            buffer_add(packed, **text, strnlen(**text, PACKED_TEXT_MAX));
        buffer_add(packed, "", 1);
        /* The reader is not to learn where this process has its memory. */
        **text = (const char *)(uintptr_t)(**text != NULL);
    }
    buffer_add(packed, event->argv ?: "", MIN(event->argv_length, EVENT_COMMAND_MAX));
    fixed.argv = (const char *)(uintptr_t)(event->argv != NULL);
    memcpy(packed->data, &fixed, sizeof fixed);
}

bool event_unpack(const struct buffer *packed, struct event *event)
{
    if (packed->length < sizeof *event)
        return false;
    memcpy(event, packed->data, sizeof *event);
    size_t at = sizeof *event;
    for (const char ***text = TEXTS_OF((*event)); *text && at <= packed->length; text++) {
        **text = **text ? packed->data + at : NULL;
        at += strlen(packed->data + at) + 1;
    }
    if (at > packed->length)
        return false;
    event->argv = event->argv ? packed->data + at : NULL;
    event->argv_length = packed->length - at;
    return true;
}
