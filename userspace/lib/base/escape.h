/* Keeps text that an agent chose from acting on a terminal or a shell. */
#pragma once

#include "lib/base/base.h"

/* The length of the well-formed UTF-8 character that starts `text`, or zero. `length` is at least 1. */
size_t utf8_decode(const char *text, size_t length, uint32_t *character);
/* Controls, and characters that are invisible or that reorder their neighbours. */
bool character_is_hazard(uint32_t character);

/* For a terminal: hazards and ill-formed bytes become \n, \t, \r, \xNN or \u{NNNN}. */
void buffer_add_escaped(struct buffer *buffer, const char *text);
char *escape_text(const char *text);

/* One word that a shell reads back as `text`, and that is safe on a terminal. Quoted only if it must be. */
void buffer_add_quoted(struct buffer *buffer, const char *text);
/* Quotes each of the NUL-terminated arguments, with spaces between them. */
void buffer_add_command(struct buffer *buffer, const char *argv, size_t length);
