/* What the user typed often says what an event cannot: a host's port, or the file that a temp file is for. */
#pragma once

#include "lib/base/base.h"

/*
 * The words of a command and of the scripts that it gives to a shell, with an empty word before each simple
 * command. Nothing is expanded, so this is good for hints alone. `argv` may be NULL.
 */
strings typed_words(char *const argv[]);
/* Those that follow the name of this program, wherever it is named. */
strings typed_arguments(const strings *words, const char *program);
/* Whether a simple command starts with the name of this program. */
bool typed_starts(const strings *words, const char *program);
bool typed_mentions(const strings *words, const char *text);
