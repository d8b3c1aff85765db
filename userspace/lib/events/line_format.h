/*
 * What the writer and the reader of an event's line share. JSON cannot hold a byte that is not UTF-8, so that
 * becomes the four characters \xNN. Where the text itself reads like one of those, its backslash becomes
 * \x5c.
 */
#pragma once

#include "lib/events/event.h"

struct line_field {
    const char *name;
    const char *opening;
    size_t offset; /* in struct event */
    enum {
        FIELD_TIME,
        FIELD_NUMBER,
        FIELD_ID,
        FIELD_WORD,
        FIELD_TEXT,
        FIELD_ARGUMENTS
    } type;
    enum {
        REQUIRED,
        OPTIONAL
    } presence; /* an optional one is left out if it is zero or NULL */
    const char *const *words;
    size_t word_count;
};

#define FIELD(name, ...)                                                                                     \
    {                                                                                                        \
#name, ",\"" #name "\":", offsetof(struct event, name), .type = __VA_ARGS__                          \
    }
/* In the order of the line, after "v". */
static const struct line_field LINE_FIELDS[] = {
    FIELD(time, FIELD_TIME),
    FIELD(seq, FIELD_NUMBER),
    FIELD(sandbox, FIELD_TEXT),
    FIELD(kind, FIELD_WORD, REQUIRED, kind_names, KIND_COUNT),
    FIELD(op, FIELD_TEXT),
    FIELD(verdict, FIELD_WORD, REQUIRED, verdict_names, VERDICT_COUNT),
    FIELD(severity, FIELD_WORD, REQUIRED, severity_names, SEVERITY_COUNT),
    FIELD(target, FIELD_TEXT),
    FIELD(rule, FIELD_TEXT),
    FIELD(pid, FIELD_ID),
    FIELD(ppid, FIELD_ID),
    FIELD(uid, FIELD_ID),
    FIELD(exe, FIELD_TEXT),
    FIELD(address, FIELD_TEXT, OPTIONAL),
    FIELD(interpreter, FIELD_TEXT, OPTIONAL),
    FIELD(argv, FIELD_ARGUMENTS, OPTIONAL),
    FIELD(cwd, FIELD_TEXT, OPTIONAL),
    FIELD(detail, FIELD_TEXT, OPTIONAL),
    FIELD(request, FIELD_NUMBER, OPTIONAL),
    FIELD(count, FIELD_NUMBER),
};

#define HEX_DIGITS "0123456789abcdef"
#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* How many bytes at the start stand for themselves. Nearly all do, so it tests eight at a time. */
static inline size_t plain_length(const char *text, size_t length)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        uint64_t special = word | (word + EACH_BYTE(1)) | (word - EACH_BYTE(' ')) |
                           ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                           ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
        if (special & EACH_BYTE(0x80))
            break;
    }
    while (at < length && text[at] >= ' ' && text[at] <= '~' && text[at] != '"' && text[at] != '\\')
        at++;
    return at;
}

/* The byte that a \xNN at the start of `text` stands for, or -1. */
static inline int escaped_byte(const char *text, size_t length)
{
    if (length < 4 || text[0] != '\\' || text[1] != 'x')
        return -1;
    const char digits[] = {text[2], text[3], '\0'};
    int byte = strspn(digits, HEX_DIGITS) == 2 ? (int)strtol(digits, NULL, 16) : -1;
    return byte >= 0x80 || byte == '\\' ? byte : -1;
}
