#include "lib/base/pattern.h"

#define WILDCARDS "*?{"

/* The first of `wanted` that is neither escaped nor inside braces, or the end. */
static const char *find_unnested(const char *text, const char *wanted)
{
    for (int depth = 0; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (depth == 0 && strchr(wanted, *text))
            break;
        else if (*text == '{' || *text == '}')
            depth += *text == '{' ? 1 : -(depth > 0);
    }
    return text;
}

int pattern_expand(const char *pattern, strings *alternatives)
{
    if (!strchr(pattern, '{')) {
        vector_push(alternatives, copy_text(pattern));
        return 0;
    }
    AUTO_STRINGS strings waiting = {0};
    vector_push(&waiting, copy_text(pattern));
    for (size_t before = alternatives->count; waiting.count > 0;) {
        AUTO_FREE char *next = waiting.items[--waiting.count];
        const char *open = find_unnested(next, "{");
        const char *close = *open ? find_unnested(open + 1, "}") : open;
        if (*open && !*close)
            return -EINVAL;
        for (const char *choice = open + 1, *end; choice <= close; choice = end + 1) {
            end = find_unnested(choice, ",}");
            AUTO_BUFFER struct buffer chosen = {0};
            buffer_add(&chosen, next, open - next);
            buffer_add(&chosen, choice, end - choice);
            buffer_add_text(&chosen, close + 1);
            vector_push(&waiting, TAKE(chosen.data, NULL));
        }
        if (!*open)
            vector_push(alternatives, TAKE(next, NULL));
        if (alternatives->count - before + waiting.count > PATTERN_ALTERNATIVES_MAX)
            return -E2BIG;
    }
    return 0;
}

bool pattern_next(const char **rest, struct segment *segment)
{
    const char *at = *rest;
    while (*at == '/')
        at++;
    *segment = (struct segment){.text = at, .kind = SEGMENT_LITERAL};
    for (; *at && *at != '/'; at++) {
        if (*at == '\\' && at[1] && at[1] != '/')
            at++;
        else if (*at == '*' || *at == '?')
            segment->kind = SEGMENT_WILDCARD;
    }
    segment->length = at - segment->text;
    if (segment->length == 2 && memcmp(segment->text, "**", 2) == 0)
        segment->kind = SEGMENT_ANY_DEPTH;
    *rest = at;
    return segment->length > 0;
}

void segment_add_name(struct buffer *buffer, const struct segment *segment)
{
    char *end = buffer_room(buffer, segment->length);
    for (size_t at = 0; at < segment->length; at++) {
        if (segment->text[at] == '\\' && at + 1 < segment->length)
            at++;
        *end++ = segment->text[at];
    }
    buffer_cut(buffer, end - buffer->data);
}

void pattern_add_literal(struct buffer *buffer, const char *path)
{
    char *end = buffer_room(buffer, 2 * strlen(path));
    for (; *path; path++) {
        if (*path == '*' || *path == '?' || *path == '{' || *path == '}' || *path == ',' || *path == '\\')
            *end++ = '\\';
        *end++ = *path;
    }
    buffer_cut(buffer, end - buffer->data);
}

char *pattern_of_path(const char *path)
{
    struct buffer pattern = {0};
    pattern_add_literal(&pattern, path);
    return pattern.data;
}

char *path_of_pattern(const char *pattern)
{
    struct buffer path = {0};
    if (!*find_unnested(pattern, WILDCARDS))
        segment_add_name(&path, &(struct segment){.text = pattern, .length = strlen(pattern)});
    return path.data;
}

bool pattern_remove_dots(char *pattern)
{
    const char *wildcard = strstr(pattern, "..") ? find_unnested(pattern, WILDCARDS) : pattern;
    char *end = pattern;
    for (const char *name = pattern; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        if (length == 2 && text_after(name, "..")) {
            if (wildcard < name)
                return false;
            end = memrchr(pattern, '/', end - pattern) ?: pattern;
        } else if (length != 1 || name[0] != '.') {
            *end++ = '/';
            end = (char *)memmove(end, name, length) + length;
        }
        name += length;
    }
    *end = '\0';
    return true;
}

static bool segment_matches(const struct segment *segment, const char *name, size_t length)
{
    AUTO_BUFFER struct buffer glob = {0};
    for (size_t at = 0; at < segment->length; at++) {
        bool escaped = segment->text[at] == '\\' && at + 1 < segment->length;
        /* We have no character classes. */
        if (escaped || segment->text[at] == '[')
            buffer_add_text(&glob, "\\");
        at += escaped;
        buffer_add(&glob, &segment->text[at], 1);
    }
    AUTO_FREE char *whole = copy_start(name, length);
    return glob.data && fnmatch(glob.data, whole, 0) == 0;
}

bool pattern_covers(const char *pattern, const char *path)
{
    /* After a mismatch, the last `**` takes one more name. */
    const char *retry_pattern = NULL, *retry_path = NULL;
    struct segment segment;
    while (pattern_next(&pattern, &segment)) {
        path += strspn(path, "/");
        size_t length = strcspn(path, "/");
        if (segment.kind == SEGMENT_ANY_DEPTH) {
            retry_pattern = pattern;
            retry_path = path;
        } else if (length > 0 && segment_matches(&segment, path, length)) {
            path += length;
        } else if (length > 0 && retry_path) {
            retry_path += strcspn(retry_path, "/");
            retry_path += strspn(retry_path, "/");
            pattern = retry_pattern;
            path = retry_path;
        } else {
            return false;
        }
    }
    return true;
}

bool patterns_cover(const strings *patterns, const char *path)
{
    vector_foreach (pattern, patterns)
        if (pattern_covers(*pattern, path))
            return true;
    return false;
}
