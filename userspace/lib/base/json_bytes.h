/* Any bytes as a JSON string, for our own protocols: each byte becomes the code point of its value. */
#pragma once

#include <jansson.h>

#include "lib/base/base.h"

/* NULL gives JSON's null. */
json_t *json_from_bytes(const char *text);
/* NULL unless it is such a string. The caller frees the result. */
char *json_to_bytes(const json_t *json);

json_t *json_from_strings(const strings *list);
/* Appends to `list`. False unless it is an array of at most `most` such strings. */
bool json_to_strings(const json_t *json, size_t most, strings *list);

/* An object's members. One that is missing, or of another type, gives "", zero, false or NULL. */
static inline const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static inline json_int_t json_get_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline bool json_get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static inline char *json_get_bytes(const json_t *object, const char *key)
{
    return json_to_bytes(json_object_get(object, key));
}

/* On one line, with its newline. */
char *json_line(const json_t *json);
/* Takes such a line off the front of `bytes`. NULL if there is none. */
json_t *json_take_line(struct blob *bytes);
