#include "lib/events/event.h"

#define TEXT_FIELDS 9
_Static_assert(6 * (TEXT_FIELDS * EVENT_FIELD_MAX + EVENT_COMMAND_MAX) + 1024 < EVENT_LINE_MAX,
               "a byte of text takes at most six in a line");

static inline void add_text(struct buffer *line, const char *key, const char *text)
{
    buffer_add_text(line, key);
    json_text_write(line, text ? text : "", text ? strnlen(text, EVENT_FIELD_MAX) : 0);
}

static inline void add_optional(struct buffer *line, const char *key, const char *text)
{
    if (text)
        add_text(line, key, text);
}

static inline void add_number(struct buffer *line, const char *key, uint64_t number)
{
    buffer_add_text(line, key);
    buffer_add_number(line, number);
}

static void add_arguments(struct buffer *line, const char *argv, size_t length)
{
    if (length > EVENT_COMMAND_MAX)
        length = EVENT_COMMAND_MAX;
    buffer_add_text(line, ",\"argv\":[");
    for (size_t at = 0; at < length;) {
        size_t size = strnlen(argv + at, length - at);
        if (at)
            buffer_add_text(line, ",");
        json_text_write(line, argv + at, size);
        at += size + 1;
    }
    buffer_add_text(line, "]");
}

void event_to_line(const struct event *event, struct buffer *line)
{
    add_number(line, "{\"v\":", EVENT_FORMAT_VERSION);
    buffer_add_text(line, ",\"time\":\"");
    timestamp_write(event->time, line);
    add_number(line, "\",\"seq\":", event->seq);
    add_text(line, ",\"sandbox\":", event->sandbox);
    add_text(line, ",\"kind\":", kind_names[event->kind]);
    add_text(line, ",\"op\":", event->op);
    add_text(line, ",\"verdict\":", verdict_names[event->verdict]);
    add_text(line, ",\"severity\":", severity_names[event->severity]);
    add_text(line, ",\"target\":", event->target);
    add_text(line, ",\"rule\":", event->rule);
    add_number(line, ",\"pid\":", event->pid);
    add_number(line, ",\"ppid\":", event->ppid);
    add_number(line, ",\"uid\":", event->uid);
    add_text(line, ",\"exe\":", event->exe);
    add_optional(line, ",\"address\":", event->address);
    add_optional(line, ",\"interpreter\":", event->interpreter);
    if (event->argv)
        add_arguments(line, event->argv, event->argv_length);
    add_optional(line, ",\"cwd\":", event->cwd);
    add_optional(line, ",\"detail\":", event->detail);
    if (event->request)
        add_number(line, ",\"request\":", event->request);
    add_number(line, ",\"count\":", event->count);
    buffer_add_text(line, "}\n");
}
