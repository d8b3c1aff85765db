#include "lib/base/json_bytes.h"

json_t *json_from_bytes(const char *text)
{
    if (!text)
        return json_null();
    AUTO_FREE char *encoded = allocate(strlen(text), 2);
    char *end = encoded;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte < 0x80) {
            *end++ = (char)*byte;
        } else {
            *end++ = (char)(0xc0 | *byte >> 6);
            *end++ = (char)(0x80 | (*byte & 0x3f));
        }
    }
    return json_stringn_nocheck(encoded, end - encoded);
}

char *json_to_bytes(const json_t *json)
{
    const unsigned char *encoded = (const unsigned char *)json_string_value(json);
    if (!encoded)
        return NULL;
    size_t length = json_string_length(json);
    AUTO_FREE char *text = allocate(length + 1, 1);
    char *end = text;
    for (size_t at = 0; at < length; at++) {
        unsigned char byte = encoded[at];
        if (byte == 0 || byte > 0xc3)
            return NULL;
        *end++ = (char)(byte < 0x80 ? byte : byte << 6 | (encoded[++at] & 0x3f));
    }
    return TAKE(text, NULL);
}

json_t *json_from_strings(const strings *list)
{
    json_t *array = json_array();
    vector_foreach (text, list)
        json_array_append_new(array, json_from_bytes(*text));
    return array;
}

bool json_to_strings(const json_t *json, size_t most, strings *list)
{
    if (!json_is_array(json) || json_array_size(json) > most)
        return false;
    for (size_t index = 0; index < json_array_size(json); index++) {
        char *text = json_to_bytes(json_array_get(json, index));
        if (!text)
            return false;
        vector_push(list, text);
    }
    return true;
}

char *json_line(const json_t *json)
{
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    return format_text("%s\n", text ?: "{}");
}

json_t *json_take_line(struct blob *bytes)
{
    char *start = bytes->data, *end = bytes->size ? memchr(start, '\n', bytes->size) : NULL;
    if (!end)
        return NULL;
    *bytes = (struct blob){end + 1, bytes->size - (end + 1 - start)};
    return json_loadb(start, end - start, JSON_REJECT_DUPLICATES, NULL);
}
