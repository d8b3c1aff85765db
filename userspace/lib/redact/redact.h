/* Takes secrets out of command lines and URLs, before they reach any log. */
#pragma once

#include "lib/events/event.h"

#define REDACTED "***"

/* Appends `text`, with each secret in it replaced by REDACTED. */
void redact_text(const char *text, struct buffer *redacted);
/* Likewise for arguments that each end with a NUL, where an option can announce that the next is a secret. */
void redact_arguments(const char *argv, size_t length, struct buffer *redacted);
/* Points the event at redacted copies of its text, which last until `storage` is used again. */
void redact_event(struct event *event, struct buffer *storage);

/* Stands for a known value, and is too short to give it away. */
char *redact_fingerprint(const char *value);
/* Drops the arguments too, where a value may be cut or encoded. The text lasts as long as `storage`. */
void redact_value_in_event(struct event *event, const char *fingerprint, strings *storage);

/*
 * Redacts one known value in a stream, wherever the pieces are cut. Moves what is safe to show from `pending`
 * to `shown`, or all of it at the `end`. How much waits never depends on how like the value it is, so the
 * timing gives nothing away. The value holds no newline.
 */
void redact_stream(struct buffer *pending, const char *value, bool end, struct buffer *shown);

/* None of the texts below need end with a NUL. */

/* Whether a variable, option, header or parameter of this name commonly holds a secret. */
bool name_is_secret(const char *name, size_t length);
/* If the word is a well-known kind of token, the length of the prefix that says which. Else zero. */
size_t token_prefix_length(const char *word, size_t length);
/* Long, and mixing cases and digits as no name does. A hexadecimal digest is not. */
bool looks_random(const char *word, size_t length);
/* The short option with which this program or subcommand takes a password, or a NUL. */
char password_option_of(const char *word, size_t length);
