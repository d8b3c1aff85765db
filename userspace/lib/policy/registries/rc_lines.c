/* The formats that have one setting on each line. */
#include "lib/base/scan.h"
#include "lib/policy/registries/rc.h"

#define BLANKS " \t\f"

/* Moves to the start of the next line that says something, and gives its text. NULL at the end. */
static char *next_line(struct rc_scan *scan, const char **rest, const char *comment_marks)
{
    while (**rest) {
        scan->at = *rest;
        const char *end = strchrnul(scan->at, '\n');
        *rest = end + (*end == '\n');
        char *line = rc_trimmed(scan->at, end - scan->at);
        if (*line && !strchr(comment_marks, *line))
            return line;
        free(line);
    }
    return NULL;
}

#define FOR_EACH_LINE(line, scan, comment_marks)                                                             \
    const char *rest = (scan)->at;                                                                           \
    for (AUTO_FREE char *line = NULL; free(line), ((line) = next_line(scan, &rest, comment_marks));)

static struct rc_node *enter_section(struct rc_scan *scan, struct rc_node *root, const char *line)
{
    AUTO_FREE char *name = copy_start(line + 1, strcspn(line + 1, "]"));
    struct rc_node *section = rc_find(root, name);
    return section && section->type == RC_MAP ? section : rc_add(scan, root, RC_MAP, name, "");
}

/* A key or a value of npm's: in quotes, or up to a comment. */
static char *npm_word(const char *start, size_t length)
{
    AUTO_FREE char *word = rc_trimmed(start, length);
    size_t size = strlen(word), kept = 0;
    if (size > 1 && strchr("\"'", *word) && word[size - 1] == *word) {
        const char *at = word;
        return (*word == '"' ? rc_take_quoted(&at) : NULL) ?: copy_start(word + 1, size - 2);
    }
    for (const char *at = word; *at && !strchr(";#", *at); at++) {
        at += *at == '\\' && at[1] && strchr("\\;#", at[1]);
        word[kept++] = *at;
    }
    return rc_trimmed(word, kept);
}

static bool read_npmrc(struct rc_scan *scan, struct rc_node *root)
{
    struct rc_node *section = root;
    FOR_EACH_LINE(line, scan, ";#")
    {
        const char *equals = strchrnul(line, '=');
        AUTO_FREE char *name = npm_word(line, equals - line);
        AUTO_FREE char *value = *equals ? npm_word(equals + 1, strlen(equals + 1)) : copy_text("true");
        if (*line == '[' && line[strlen(line) - 1] == ']' ? !(section = enter_section(scan, root, line))
                                                          : !rc_add(scan, section, RC_TEXT, name, value))
            return false;
    }
    return true;
}

static void write_npmrc(const struct rc_node *root, struct buffer *out)
{
    vector_foreach (child, &root->children) {
        buffer_format(out, "%s=", (*child)->name);
        (strpbrk((*child)->text, "\"'\\;#\n\r ") ? rc_add_quoted : buffer_add_text)(out, (*child)->text);
        buffer_add_text(out, "\n");
    }
}

static char *take_yarn_word(const char **at)
{
    *at += strspn(*at, BLANKS);
    if (**at == '"')
        return rc_take_quoted(at);
    size_t length = strcspn(*at, BLANKS);
    *at += length;
    return copy_start(*at - length, length - (length && (*at)[-1] == ':'));
}

static bool read_yarnrc(struct rc_scan *scan, struct rc_node *root)
{
    FOR_EACH_LINE(line, scan, "#")
    {
        const char *at = line;
        AUTO_FREE char *name = take_yarn_word(&at);
        at += strspn(at, ":" BLANKS);
        enum rc_type type = *at == '"' || !*at ? RC_TEXT : RC_BARE;
        AUTO_FREE char *value = take_yarn_word(&at);
        /* An indented line belongs to the key above it, and no such key is kept. */
        if (!name || !value || !rc_add(scan, root, type, strchr(BLANKS, *scan->at) ? "" : name, value))
            return false;
    }
    return true;
}

static void write_yarnrc(const struct rc_node *root, struct buffer *out)
{
    vector_foreach (child, &root->children) {
        const char *text = (*child)->text;
        bool is_bare = (*child)->type == RC_BARE && (words_have(WORDS("true", "false"), text) ||
                                                     (*text && !text[strspn(text, "0123456789")]));
        rc_add_quoted(out, (*child)->name);
        buffer_add_text(out, " ");
        (is_bare ? buffer_add_text : rc_add_quoted)(out, text);
        buffer_add_text(out, "\n");
    }
}

static struct rc_node *add_pip_key(struct rc_scan *scan, struct rc_node *section, const char *line)
{
    size_t length = strcspn(line, "=:");
    if (!section || !line[length])
        return NULL;
    AUTO_FREE char *name = rc_trimmed(line, length);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return rc_add(scan, section, RC_LIST, text_after(name, "--") ?: name, "");
}

/* Python's. A value goes on in lines that are indented further, so it is a list of its lines. */
static bool read_ini(struct rc_scan *scan, struct rc_node *root)
{
    struct rc_node *section = NULL, *key = NULL;
    size_t key_indent = 0;
    FOR_EACH_LINE(line, scan, ";#")
    {
        size_t indent = strspn(scan->at, BLANKS);
        const char *value = line;
        if (!key || indent <= key_indent) {
            key_indent = indent;
            bool is_heading = *line == '[' && strchr(line, ']');
            section = is_heading ? enter_section(scan, root, line) : section;
            key = is_heading ? NULL : add_pip_key(scan, section, line);
            if (is_heading ? !section : !key)
                return false;
            value = is_heading ? "" : line + strcspn(line, "=:") + 1;
        }
        if (key && !rc_add(scan, key, RC_TEXT, "", value + strspn(value, BLANKS)))
            return false;
    }
    return true;
}

static void write_ini(const struct rc_node *root, struct buffer *out)
{
    vector_foreach (section, &root->children) {
        buffer_format(out, "[%s]\n", (*section)->name);
        vector_foreach (key, &(*section)->children) {
            buffer_format(out, "%s =", (*key)->name);
            vector_foreach (line, &(*key)->children)
                buffer_format(out, " %s\n", (*line)->text);
        }
    }
}

/* Up to one of `ends`. A \u escape stays as it is, since the file's encoding is not known. */
static char *take_property_word(const char **at, const char *ends)
{
    struct buffer word = {0};
    buffer_cut(&word, 0);
    while (**at && !strchr(ends, **at)) {
        if (scan_past(at, "\\\n")) {
            *at += strspn(*at, BLANKS);
            continue;
        }
        *at += **at == '\\' && (*at)[1] && (*at)[1] != 'u';
        buffer_add(&word, (*at)++, 1);
    }
    return word.data;
}

static bool read_properties(struct rc_scan *scan, struct rc_node *root)
{
    FOR_EACH_LINE(line, scan, "#!")
    {
        rest = scan->at + strspn(scan->at, BLANKS);
        AUTO_FREE char *name = take_property_word(&rest, "=:\n" BLANKS);
        rest += strspn(rest, BLANKS);
        rest += *rest == '=' || *rest == ':';
        rest += strspn(rest, BLANKS);
        AUTO_FREE char *value = take_property_word(&rest, "\n");
        if (!rc_add(scan, root, RC_TEXT, name, value))
            return false;
    }
    return true;
}

static void write_properties(const struct rc_node *root, struct buffer *out)
{
    vector_foreach (child, &root->children) {
        buffer_format(out, "%s=", (*child)->name);
        for (const char *at = (*child)->text; *at; at++)
            buffer_format(out, "%s%c", *at == '\\' && at[1] != 'u' ? "\\" : "", *at);
        buffer_add_text(out, "\n");
    }
}

/* Go's. It passes over a line that is no assignment. */
static bool read_variables(struct rc_scan *scan, struct rc_node *root)
{
    FOR_EACH_LINE(line, scan, "#")
    {
        char *value = line, *name = strsep(&value, "=");
        if (value && !rc_add(scan, root, RC_TEXT, name, value))
            return false;
    }
    return true;
}

static void write_variables(const struct rc_node *root, struct buffer *out)
{
    vector_foreach (child, &root->children)
        buffer_format(out, "%s=%s\n", (*child)->name, (*child)->text);
}

const struct rc_format NPMRC_FORMAT = {"npm's settings", read_npmrc, write_npmrc, 0},
                       YARNRC_FORMAT = {"yarn's settings", read_yarnrc, write_yarnrc, 0},
                       INI_FORMAT = {"pip's settings", read_ini, write_ini, 0},
                       PROPERTIES_FORMAT = {"Java properties", read_properties, write_properties, 0},
                       VARIABLES_FORMAT = {"Go's settings", read_variables, write_variables, 0};
