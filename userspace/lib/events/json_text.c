#include "lib/events/event.h"

#include "lib/base/escape.h"

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))
/* A control becomes \u0001. */
#define GROWTH_MAX 6

static const char HEX[] = "0123456789abcdef";

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* How many bytes at the start stand for themselves. Nearly all do, so it tests eight at a time. */
static size_t plain_length(const char *text, size_t length)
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
    while (at < length && is_plain(text[at]))
        at++;
    return at;
}

static int hex_value(char digit)
{
    const char *found = digit ? strchr(HEX, digit) : NULL;
    return found ? (int)(found - HEX) : -1;
}

/* The byte that a \xNN at the start of `text` stands for, or -1. */
static int escaped_byte(const char *text, size_t length)
{
    if (length < 4 || text[0] != '\\' || text[1] != 'x' || hex_value(text[2]) < 0 || hex_value(text[3]) < 0)
        return -1;
    int byte = hex_value(text[2]) * 16 + hex_value(text[3]);
    return byte >= 0x80 || byte == '\\' ? byte : -1;
}

static char *write_hex(char *to, const char *prefix, uint32_t value, int digits)
{
    to = stpcpy(to, prefix);
    while (digits--)
        *to++ = HEX[value >> (4 * digits) & 0xf];
    return to;
}

static char *write_character(char *to, uint32_t character)
{
    if (character == '"')
        return stpcpy(to, "\\\"");
    if (character == '\\')
        return stpcpy(to, "\\\\");
    if (character == '\n')
        return stpcpy(to, "\\n");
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
        size_t size = plain_length(text, (size_t)(end - text));
        to = mempcpy(to, text, size);
        text += size;
        if (text == end)
            break;
        uint32_t character;
        size = utf8_decode(text, (size_t)(end - text), &character);
        if (!size || escaped_byte(text, (size_t)(end - text)) >= 0)
            to = write_hex(to, "\\\\x", (unsigned char)*text, 2);
        else if (size == 1 || character_is_hazard(character))
            to = write_character(to, character);
        else
            to = mempcpy(to, text, size);
        text += size ? size : 1;
    }
    *to++ = '"';
    buffer_cut(json, (size_t)(to - json->data));
}

/* Reads \uNNNN. Zero if it is not there, which no text of ours holds either. */
static uint32_t read_code_unit(const char *from, const char *end)
{
    if (end - from < 6 || from[0] != '\\' || from[1] != 'u')
        return 0;
    uint32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = hex_value((char)(from[i] >= 'A' ? from[i] | 0x20 : from[i]));
        if (digit < 0)
            return 0;
        unit = unit << 4 | (uint32_t)digit;
    }
    return unit;
}

static char *write_utf8(char *to, uint32_t character)
{
    static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(lead[following] | character >> (6 * following));
    while (following--)
        *to++ = (char)(0x80 | (character >> (6 * following) & 0x3f));
    return to;
}

/* Returns how many bytes the escape at `from` takes, or zero if it is malformed. */
static size_t read_escape(const char *from, const char *end, char **to)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = end - from >= 2 && from[1] ? strchr(letters, from[1]) : NULL;
    if (letter) {
        int byte = escaped_byte(from + 1, (size_t)(end - from - 1));
        *(*to)++ = (char)(byte >= 0 ? byte : meanings[letter - letters]);
        return byte >= 0 ? 5 : 2;
    }
    uint32_t character = read_code_unit(from, end);
    if (!character || (character & 0xfc00) == 0xdc00)
        return 0;
    if ((character & 0xfc00) == 0xd800) {
        uint32_t low = read_code_unit(from + 6, end);
        if ((low & 0xfc00) != 0xdc00)
            return 0;
        character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
    }
    *to = write_utf8(*to, character);
    return character >= 0x10000 ? 12 : 6;
}

char *json_text_read(char *from, const char *end, char **to)
{
    if (from == end || *from++ != '"')
        return NULL;
    for (;;) {
        size_t size = plain_length(from, (size_t)(end - from));
        memmove(*to, from, size);
        *to += size;
        from += size;
        if (from == end || (unsigned char)*from < ' ')
            return NULL;
        if (*from == '"')
            break;
        if (*from != '\\') {
            *(*to)++ = *from++;
            continue;
        }
        size = read_escape(from, end, to);
        if (!size)
            return NULL;
        from += size;
    }
    *(*to)++ = '\0';
    return from + 1;
}
