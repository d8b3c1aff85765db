/* The syntax of path patterns: `*`, `?`, `**`, `{a,b}`, and a backslash before a literal byte. */
#pragma once

#include "lib/base/base.h"

#define PATTERN_ALTERNATIVES_MAX 1024

/* Adds each pattern that the braces stand for. -E2BIG past the limit, -EINVAL if a brace is not closed. */
int pattern_expand(const char *pattern, strings *alternatives);

/* One name of a pattern whose braces are expanded. */
struct segment {
    const char *text;
    size_t length;
    enum {
        SEGMENT_LITERAL,
        SEGMENT_WILDCARD,
        SEGMENT_ANY_DEPTH,
    } kind;
};

/* Reads the next name, and moves `*rest` past it. False at the end. */
bool pattern_next(const char **rest, struct segment *segment);
/* Adds the name that a literal segment stands for. */
void segment_add_name(struct buffer *buffer, const struct segment *segment);
/* Adds a pattern that matches exactly `path`. */
void pattern_add_literal(struct buffer *buffer, const char *path);
char *pattern_of_path(const char *path);
/* The path that a pattern names, or NULL if it holds a wildcard or a brace. */
char *path_of_pattern(const char *pattern);
/* Removes "." and ".." from an absolute pattern, which leaves the root empty. False if ".." follows a
 * wildcard. */
bool pattern_remove_dots(char *pattern);

/* Whether a pattern without braces matches `path` or a folder above it. For a few paths, not for speed. */
bool pattern_covers(const char *pattern, const char *path);
bool patterns_cover(const strings *patterns, const char *path);
