/*
 * Any bytes as a JSON string that every parser accepts and a terminal only prints. JSON cannot hold a byte
 * that is not UTF-8, so that becomes the four characters \xNN. Where the text itself reads like one of
 * those, its backslash becomes \x5c, so nothing is ambiguous.
 */
#pragma once

#include "lib/base/base.h"

/* Appends the string, with its quotes. */
void json_text_write(struct buffer *json, const char *text, size_t length);

/*
 * Reads the string whose opening quote is at `from`, and stores its bytes and a NUL at `*to`, which must not
 * be past `from`. Moves `*to` past the NUL. Returns the end of the string, or NULL if it is malformed.
 */
char *json_text_read(char *from, const char *end, char **to);
