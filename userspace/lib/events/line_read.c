/* Reads in place, with no allocation: a general parser would take minutes over a large log. */
#include "lib/events/line_format.h"

#define NESTING_MAX 16

struct line_parser {
    char *at;
    const char *end;
    struct event event;
    uint64_t version;
    size_t next_field; /* the likeliest */
    uint32_t valid;    /* a bit for each time or word that was read and understood */
};

/* The next byte that is not white space, or a NUL at the end. */
static char peek(struct line_parser *parser)
{
    for (; parser->at < parser->end; parser->at++)
        if (*parser->at != ' ' && *parser->at != '\n' && *parser->at != '\r' && *parser->at != '\t')
            return *parser->at;
    return '\0';
}

static bool take(struct line_parser *parser, char byte)
{
    bool found = peek(parser) == byte;
    parser->at += found;
    return found;
}

/* Reads \uNNNN. Zero if it is not there, which no text of ours holds either. */
static uint32_t read_code_unit(struct line_parser *parser)
{
    if (parser->end - parser->at < 6 || memcmp(parser->at, "\\u", 2) != 0)
        return 0;
    char digits[5] = "";
    memcpy(digits, parser->at + 2, 4);
    parser->at += 6;
    return strspn(digits, HEX_DIGITS "ABCDEF") == 4 ? strtoul(digits, NULL, 16) : 0;
}

/* Stores what the escape stands for, and returns the end of that, or NULL if it is malformed. */
static char *read_escape(struct line_parser *parser, char *to)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    size_t left = parser->end - parser->at - 1;
    const char *letter = left && parser->at[1] ? strchr(letters, parser->at[1]) : NULL;
    if (letter) {
        int byte = escaped_byte(parser->at + 1, left);
        parser->at += byte >= 0 ? 5 : 2;
        *to = (char)(byte >= 0 ? byte : meanings[letter - letters]);
        return to + 1;
    }
    uint32_t character = read_code_unit(parser);
    if (!character || (character & 0xfc00) == 0xdc00)
        return NULL;
    if ((character & 0xfc00) == 0xd800) {
        uint32_t low = read_code_unit(parser);
        if ((low & 0xfc00) != 0xdc00)
            return NULL;
        character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
    }
    static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(lead[following] | character >> (6 * following));
    while (following--)
        *to++ = (char)(0x80 | (character >> (6 * following) & 0x3f));
    return to;
}

/* Stores a string's bytes and a NUL at `to`, which is not past the parser. Returns their end, or NULL. */
static char *read_text_to(struct line_parser *parser, char *to)
{
    if (!take(parser, '"'))
        return NULL;
    while (to) {
        size_t size = plain_length(parser->at, parser->end - parser->at);
        to = (char *)memmove(to, parser->at, size) + size;
        parser->at += size;
        if (parser->at == parser->end || (unsigned char)*parser->at < ' ')
            return NULL;
        if (*parser->at == '\\') {
            to = read_escape(parser, to);
        } else if ((*to++ = *parser->at++) == '"') {
            to[-1] = '\0';
            break;
        }
    }
    return to;
}

static const char *read_text(struct line_parser *parser)
{
    char *text = parser->at;
    return read_text_to(parser, text) ? text : NULL;
}

static bool read_number(struct line_parser *parser, uint64_t *number)
{
    peek(parser);
    const char *first = parser->at;
    for (*number = 0; parser->at < parser->end && *parser->at >= '0' && *parser->at <= '9'; parser->at++)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *parser->at - '0', number))
            return false;
    return parser->at > first;
}

static bool read_arguments(struct line_parser *parser)
{
    char *to = parser->at;
    parser->event.argv = to;
    if (!take(parser, '['))
        return false;
    for (bool first = true; to && !take(parser, ']'); first = false)
        to = first || take(parser, ',') ? read_text_to(parser, to) : NULL;
    parser->event.argv_length = to ? to - parser->event.argv : 0;
    return to;
}

/* Passes over the value of a field that a later release added. */
static bool skip_value(struct line_parser *parser)
{
    for (int depth = 0; depth <= NESTING_MAX;) {
        char next = peek(parser);
        if (!depth && (next == ',' || next == '}'))
            return true;
        if (!next || (!depth && next == ']') || (next == '"' && !read_text(parser)))
            return false;
        parser->at += next != '"';
        depth += (next == '{' || next == '[') - (next == '}' || next == ']');
    }
    return false;
}

/* A word or a time that is not understood does not end the reading, since "v" may yet say why. */
static bool read_value(struct line_parser *parser, size_t index)
{
    const struct line_field *field = &LINE_FIELDS[index];
    void *member = (char *)&parser->event + field->offset;
    uint64_t number;
    if (field->type == FIELD_ARGUMENTS)
        return read_arguments(parser);
    if (field->type == FIELD_NUMBER)
        return read_number(parser, member);
    if (field->type == FIELD_ID)
        return read_number(parser, &number) && (*(uint32_t *)member = number) == number;
    if (field->type == FIELD_TEXT)
        return (*(const char **)member = read_text(parser));
    const char *text = read_text(parser);
    if (!text)
        return false;
    bool valid = field->type == FIELD_TIME
                     ? timestamp_read(text, member)
                     : (*(int *)member = name_index(field->words, field->word_count, text)) >= 0;
    parser->valid = (parser->valid & ~(1U << index)) | (uint32_t)valid << index;
    return true;
}

static bool read_field(struct line_parser *parser)
{
    const char *name = read_text(parser);
    if (!name || !take(parser, ':'))
        return false;
    if (name[0] == 'v' && !name[1])
        return read_number(parser, &parser->version);
    for (size_t tries = 0; tries < COUNT_OF(LINE_FIELDS); tries++) {
        size_t index = parser->next_field;
        parser->next_field = index + 1 < COUNT_OF(LINE_FIELDS) ? index + 1 : 0;
        if (LINE_FIELDS[index].name[0] == name[0] && !strcmp(LINE_FIELDS[index].name, name))
            return read_value(parser, index);
    }
    return skip_value(parser);
}

int event_from_line(char *line, size_t length, struct event *event)
{
    enum {
        TIME_AND_WORDS = 4
    };
    struct line_parser parser = {
        line, line + length,
        .event = {.count = 1, .sandbox = "", .op = "", .target = "", .rule = "", .exe = ""}};
    bool whole = length <= EVENT_LINE_MAX && take(&parser, '{') && read_field(&parser);
    while (whole && take(&parser, ','))
        whole = read_field(&parser);
    if (parser.version > EVENT_FORMAT_VERSION)
        return -EPROTONOSUPPORT;
    if (!whole || !take(&parser, '}') || peek(&parser) || parser.at != parser.end || !parser.version ||
        __builtin_popcount(parser.valid) != TIME_AND_WORDS)
        return -EBADMSG;
    *event = parser.event;
    return 0;
}
