/* The smallest change that would let a denied or flagged act through. */
#pragma once

#include "lib/events/event.h"

/*
 * Appends a flag, ready to paste into a shell, and returns true. Where no flag would help, it appends a few
 * words on why. Paths in `home` or `workspace`, either of which may be NULL, are shortened.
 */
bool suggest_fix(const struct event *event, const char *home, const char *workspace, struct buffer *out);
/* Appends `path` as a policy would name it: from the workspace, from ~, or whole. Does not escape it. */
void shorten_path(const char *path, const char *home, const char *workspace, struct buffer *out);
/* Puts a backslash before each `special` byte, so that a rule for a file called `**` grants only that file.
 */
void add_literal_path(struct buffer *out, const char *path, const char *special);
