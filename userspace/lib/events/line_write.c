/* Writes an event's line. The stored log also asks two things of its own lines, with no parser. */
#include "lib/base/escape.h"
#include "lib/events/line_format.h"

/* A control becomes \u0001. */
#define GROWTH_MAX 6
#define TEXT_FIELDS 9
_Static_assert((TEXT_FIELDS * EVENT_FIELD_MAX + EVENT_COMMAND_MAX) * GROWTH_MAX + 1024 < EVENT_LINE_MAX);

static char *write_hex(char *to, const char *prefix, uint32_t value, int digits)
{
    to = stpcpy(to, prefix);
    while (digits--)
        *to++ = HEX_DIGITS[value >> (4 * digits) & 0xf];
    return to;
}

static char *write_character(char *to, uint32_t character)
{
    if (character == '"' || character == '\\' || character == '\n')
        return mempcpy(to, (char[]){'\\', character == '\n' ? 'n' : (char)character}, 2);
    if (character < 0x10000)
        return write_hex(to, "\\u", character, 4);
    to = write_hex(to, "\\u", 0xd800 + ((character - 0x10000) >> 10), 4);
    return write_hex(to, "\\u", 0xdc00 + (character & 0x3ff), 4);
}

void json_text_write(struct buffer *json, const char *text, size_t length)
{
    char *to = buffer_room(json, GROWTH_MAX * length + 2);
    *to++ = '"';
    for (const char *end = text + length;;) {
        size_t size = plain_length(text, end - text);
        to = mempcpy(to, text, size);
        text += size;
        if (text == end)
            break;
        uint32_t character;
        size = utf8_decode(text, end - text, &character);
        if (!size || escaped_byte(text, end - text) >= 0)
            to = write_hex(to, "\\\\x", (unsigned char)*text, 2);
        else if (size == 1 || character_is_hazard(character))
            to = write_character(to, character);
        else
            to = mempcpy(to, text, size);
        text += size ?: 1;
    }
    *to++ = '"';
    buffer_cut(json, to - json->data);
}

void json_fill_texts(struct buffer *json, const char *template, const char *const texts[])
{
    for (const char *hole; (hole = strchr(template, '$')); template = hole + 1, texts++) {
        buffer_add(json, template, hole - template);
        json_text_write(json, *texts, strlen(*texts));
    }
    buffer_add_text(json, template);
}

void json_time_write(struct buffer *json, uint64_t time)
{
    /* Neighbouring events mostly share their second. */
    static __thread time_t known_second = -1;
    static __thread char known[] = "\"2027-01-05T10:00:00.123456789Z\"";

    time_t second = (time_t)(time / NANOSECONDS);
    if (second != known_second)
        strftime(known, sizeof known, "\"%FT%T.000000000Z\"", gmtime_r(&second, &(struct tm){0}));
    known_second = second;
    char *digit = known + sizeof known - sizeof "Z\"";
    for (uint32_t fraction = time % NANOSECONDS; *--digit != '.'; fraction /= 10)
        *digit = (char)('0' + fraction % 10);
    buffer_add(json, known, sizeof known - 1);
}

static void add_arguments(struct buffer *line, const char *argv, size_t length)
{
    buffer_add_text(line, "[");
    for (size_t at = 0, size; at < length; at += size + 1) {
        size = strnlen(argv + at, length - at);
        buffer_add(line, ",", at > 0);
        json_text_write(line, argv + at, size);
    }
    buffer_add_text(line, "]");
}

void event_to_line(const struct event *event, struct buffer *line)
{
    buffer_add_text(line, "{\"v\":");
    buffer_add_number(line, EVENT_FORMAT_VERSION);
#pragma GCC unroll 32
    for (size_t i = 0; i < COUNT_OF(LINE_FIELDS); i++) {
        const struct line_field *field = &LINE_FIELDS[i];
        const void *member = (const char *)event + field->offset;
        const char *text = field->type == FIELD_WORD  ? field->words[*(const uint32_t *)member]
                           : field->type > FIELD_WORD ? *(const char *const *)member
                                                      : NULL;
        if (field->presence == OPTIONAL && (field->type == FIELD_NUMBER ? !*(const uint64_t *)member : !text))
            continue;
        text = text ?: "";
        buffer_add_text(line, field->opening);
        if (field->type == FIELD_TIME)
            json_time_write(line, event->time);
        else if (field->type == FIELD_NUMBER)
            buffer_add_number(line, *(const uint64_t *)member);
        else if (field->type == FIELD_ID)
            buffer_add_number(line, *(const uint32_t *)member);
        else if (field->type == FIELD_ARGUMENTS)
            add_arguments(line, text, MIN(event->argv_length, EVENT_COMMAND_MAX));
        else
            json_text_write(line, text, strnlen(text, EVENT_FIELD_MAX));
    }
    buffer_add_text(line, "}\n");
}

uint64_t line_count(const char *line, size_t length)
{
    const char *colon = memrchr(line, ':', length);
    return colon && isdigit((unsigned char)colon[1]) ? strtoull(colon + 1, NULL, 10) : 1;
}

/* Which of `names` is the value of the next field called `key`. Text cannot pose as one: it has no quotes. */
static int find_word(const char **at, const char *end, const char *key, const char *const names[],
                     size_t count)
{
    size_t key_length = strlen(key);
    for (const char *comma = *at; (comma = memchr(comma, ',', (size_t)(end - comma))); comma++) {
        if ((size_t)(end - comma) <= key_length || memcmp(comma, key, key_length) != 0)
            continue;
        *at = comma + key_length;
        for (size_t i = 0; i < count; i++)
            if (names[i][0] == **at && !strncmp(names[i], *at, strnlen(names[i], (size_t)(end - *at))))
                return (int)i;
        break;
    }
    return 0;
}

bool line_is_rare(const char *line, size_t length)
{
    const char *end = line + length;
    struct event event = {0};
    event.kind = find_word(&line, end, ",\"kind\":\"", kind_names, KIND_COUNT);
    event.verdict = find_word(&line, end, ",\"verdict\":\"", verdict_names, VERDICT_COUNT);
    event.severity = find_word(&line, end, ",\"severity\":\"", severity_names, SEVERITY_COUNT);
    return event_is_rare(&event);
}
