#include "lib/base/escape.h"

size_t utf8_decode(const char *text, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    size_t size = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || size > length)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return size;
}

bool character_is_hazard(uint32_t character)
{
    static const uint32_t ranges[][2] = {
        {0x00, 0x1f},       /* C0 */
        {0x7f, 0x9f},       /* DEL and C1 */
        {0xad, 0xad},       /* soft hyphen */
        {0x61c, 0x61c},     /* Arabic letter mark */
        {0x180e, 0x180e},   /* Mongolian vowel separator */
        {0x200b, 0x200f},   /* zero width, and direction marks */
        {0x2028, 0x202e},   /* line breaks, embeddings and overrides */
        {0x2060, 0x206f},   /* invisible operators, and isolates */
        {0xfeff, 0xfeff},   /* byte order mark */
        {0xfff9, 0xfffb},   /* annotations */
        {0xe0000, 0xe007f}, /* tags, which carry hidden ASCII */
    };
    for (size_t i = 0; i < COUNT_OF(ranges) && character >= ranges[i][0]; i++)
        if (character <= ranges[i][1])
            return true;
    return false;
}

/* How many bytes at the start of `text` may be shown as they are. */
static size_t harmless_length(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length) {
        if (text[at] >= ' ' && text[at] <= '~') {
            at++;
            continue;
        }
        uint32_t character;
        size_t size = utf8_decode(text + at, length - at, &character);
        if (!size || character_is_hazard(character))
            break;
        at += size;
    }
    return at;
}

static void add_byte_escape(struct buffer *buffer, char byte)
{
    if (byte == '\n')
        buffer_add_text(buffer, "\\n");
    else if (byte == '\t')
        buffer_add_text(buffer, "\\t");
    else if (byte == '\r')
        buffer_add_text(buffer, "\\r");
    else
        buffer_format(buffer, "\\x%02x", (unsigned char)byte);
}

void buffer_add_escaped(struct buffer *buffer, const char *text)
{
    const char *end = text + strlen(text);
    for (;;) {
        size_t size = harmless_length(text, (size_t)(end - text));
        buffer_add(buffer, text, size);
        text += size;
        if (text == end)
            return;
        uint32_t character;
        size = utf8_decode(text, (size_t)(end - text), &character);
        if (size > 1)
            buffer_format(buffer, "\\u{%x}", character);
        else
            add_byte_escape(buffer, *text);
        text += size ? size : 1;
    }
}

char *escape_text(const char *text)
{
    struct buffer buffer = {0};
    buffer_add_escaped(&buffer, text);
    return buffer.data;
}

/* Octal, because a hexadecimal escape may swallow a digit that follows it. */
static void add_dollar_quoted(struct buffer *buffer, const char *text)
{
    buffer_add_text(buffer, "$'");
    for (; *text; text++) {
        if (*text == '\n' || *text == '\t' || *text == '\r')
            add_byte_escape(buffer, *text);
        else if (*text < ' ' || *text > '~' || strchr("'\\!", *text))
            buffer_format(buffer, "\\%03o", (unsigned char)*text);
        else
            buffer_add(buffer, text, 1);
    }
    buffer_add_text(buffer, "'");
}

void buffer_add_quoted(struct buffer *buffer, const char *text)
{
    static const char bare[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    size_t length = strlen(text);
    if (length && strspn(text, bare) == length) {
        buffer_add(buffer, text, length);
        return;
    }
    if (harmless_length(text, length) < length) {
        add_dollar_quoted(buffer, text);
        return;
    }
    buffer_add_text(buffer, "'");
    for (; *text; text++) {
        /* Inside single quotes, fish gives a backslash a meaning. Outside them, all shells agree. */
        if (*text == '\'' || (*text == '\\' && (!text[1] || text[1] == '\\' || text[1] == '\'')))
            buffer_format(buffer, "'\\%c'", *text);
        else
            buffer_add(buffer, text, 1);
    }
    buffer_add_text(buffer, "'");
}

void buffer_add_command(struct buffer *buffer, const char *argv, size_t length)
{
    for (size_t at = 0; at < length; at += strlen(argv + at) + 1) {
        if (at)
            buffer_add_text(buffer, " ");
        buffer_add_quoted(buffer, argv + at);
    }
}
