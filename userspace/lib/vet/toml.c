/*
 * Finds where each key and value of a TOML text starts and ends. It must agree with a full parser on every
 * text that one accepts. It may accept more, since the agent then refuses the whole file. It refuses
 * a key in double quotes that JSON could not read. Debian has TOML parsers for C++ alone.
 */

#include "lib/base/scan.h"
#include "lib/vet/settings.h"

#define KEY_DEPTH_MAX 32
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void skip_blanks(const char **at)
{
    *at += strspn(*at, " \t");
}

static void skip_comment(const char **at)
{
    skip_blanks(at);
    if (**at == '#')
        *at += strcspn(*at, "\r\n");
}

static bool skip_string(const char **at)
{
    const char quote[] = {**at, 0};
    const char triple[] = {**at, **at, **at, 0};
    bool long_form = scan_past(at, triple);
    *at += !long_form;
    while (!scan_past(at, long_form ? triple : quote)) {
        *at += **at == '\\' && quote[0] == '"';
        if (!**at || (**at == '\n' && !long_form))
            return false;
        ++*at;
    }
    /* The text of a long string may end with one or two quotes. */
    if (long_form)
        *at += strspn(*at, quote);
    return true;
}

static json_t *read_value(const char **at)
{
    const char *start = *at;
    const char *end = start;
    for (size_t depth = 0; depth || !strchr("\r\n", **at); skip_comment(at)) {
        if (**at == '"' || **at == '\'') {
            if (!skip_string(at))
                return NULL;
        } else if (!**at || **at == '#' || (strchr("]}", **at) && depth-- == 0)) {
            return NULL;
        } else {
            depth += **at == '[' || **at == '{';
            ++*at;
        }
        end = *at;
    }
    return end > start ? json_stringn(start, end - start) : NULL;
}

static json_t *read_name(const char **at)
{
    skip_blanks(at);
    const char *start = *at;
    if (*start == '"' || *start == '\'') {
        if (!skip_string(at))
            return NULL;
        return *start == '"' ? json_loadb(start, *at - start, JSON_DECODE_ANY, NULL)
                             : json_stringn(start + 1, *at - start - 2);
    }
    while (isalnum((unsigned char)**at) || **at == '_' || **at == '-')
        ++*at;
    return *at > start ? json_stringn(start, *at - start) : NULL;
}

/* A list of tables stands for its last one. NULL if the name holds a value. */
static json_t *enter(json_t *table, const char *name)
{
    if (!json_object_get(table, name))
        json_object_set_new(table, name, json_object());
    json_t *child = json_object_get(table, name);
    if (json_is_array(child))
        child = json_array_get(child, json_array_size(child) - 1);
    return json_is_object(child) ? child : NULL;
}

/* Returns the last name of a dotted key, and moves `*table` to the table that holds it. */
static json_t *read_key(const char **at, json_t **table)
{
    for (int depth = 0; *table && depth < KEY_DEPTH_MAX; depth++) {
        json_auto_t *name = read_name(at);
        skip_blanks(at);
        if (!name || !scan_past(at, "."))
            return json_incref(name);
        *table = enter(*table, json_string_value(name));
    }
    return NULL;
}

static json_t *read_header(const char **at, json_t *table)
{
    bool listed = scan_past(at, "[");
    json_auto_t *key = read_key(at, &table);
    const char *name = json_string_value(key);
    if (!name || !scan_past(at, listed ? "]]" : "]"))
        return NULL;
    if (listed && !json_object_get(table, name))
        json_object_set_new(table, name, json_array());
    if (listed && json_array_append_new(json_object_get(table, name), json_object()) < 0)
        return NULL;
    return enter(table, name);
}

static bool read_pair(const char **at, json_t *table)
{
    json_auto_t *key = read_key(at, &table);
    if (!key || !scan_past(at, "=") || json_object_get(table, json_string_value(key)))
        return false;
    skip_blanks(at);
    return json_object_set_new(table, json_string_value(key), read_value(at)) == 0;
}

static bool read_lines(const char **at, json_t *root)
{
    scan_past(at, BYTE_ORDER_MARK);
    json_t *table = root;
    do {
        skip_comment(at);
        if (scan_past(at, "["))
            table = read_header(at, root);
        else if (!strchr("\r\n", **at) && !read_pair(at, table))
            return false;
        skip_comment(at);
    } while (table && (scan_past(at, "\n") || scan_past(at, "\r\n")));
    return table;
}

json_t *toml_to_tree(struct blob text, struct error *error)
{
    AUTO_FREE char *copy = blob_to_text(text);
    json_auto_t *root = json_object();
    const char *at = copy;
    if (read_lines(&at, root) && at == copy + text.size)
        return json_incref(root);
    fail(error, EINVAL, "not TOML with each key once (line %u)", line_number_at(copy, at));
    return NULL;
}
