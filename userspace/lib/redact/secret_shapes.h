/* What secrets, and the names that announce them, look like. None of the texts need end with a NUL. */
#pragma once

#include "lib/base/base.h"

/* Whether a variable, option, header or parameter of this name commonly holds a secret. */
bool name_is_secret(const char *name, size_t length);
/* If the word is a well-known kind of token, the length of the prefix that says which. Else zero. */
size_t token_prefix_length(const char *word, size_t length);
/* Long, and mixing cases and digits as no name does. A hexadecimal digest is not. */
bool looks_random(const char *word, size_t length);
/* The short option with which this program or subcommand takes a password, or a NUL. */
char password_option_of(const char *word, size_t length);
