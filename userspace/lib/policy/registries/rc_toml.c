/* TOML, down to each value and its line, which the vetter's reader (lib/vet/toml.c) leaves as they are. */
#include "lib/base/scan.h"
#include "lib/policy/registries/rc.h"

#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static void skip(struct rc_scan *scan, const char *blanks)
{
    for (scan->at += strspn(scan->at, blanks); *scan->at == '#'; scan->at += strspn(scan->at, blanks))
        scan->at = strchrnul(scan->at, '\n');
}

static char *take_long_string(const char **at)
{
    const char quote = **at, triple[] = {quote, quote, quote, 0};
    *at += strlen(triple);
    scan_past(at, "\n");
    AUTO_BUFFER struct buffer one_line = {0};
    buffer_add_text(&one_line, "\"");
    /* Its text may end with quotes. */
    while (!text_after(*at, triple) || (*at)[strlen(triple)] == quote) {
        bool escapes = **at == '\\' && quote == '"';
        if (!**at || (escapes && !(*at)[1]))
            return NULL;
        if (escapes && isspace((unsigned char)(*at)[1])) {
            *at += 1 + strspn(*at + 1, " \t\n");
            continue;
        }
        *at += escapes;
        const char *special = "\"\\\n\t", *found = strchr(special, **at);
        buffer_format(&one_line, "%s%c", escapes || found ? "\\" : "",
                      found ? "\"\\nt"[found - special] : **at);
        ++*at;
    }
    *at += strlen(triple);
    buffer_add_text(&one_line, "\"");
    return rc_take_quoted(&(const char *){one_line.data});
}

/* A string, or a run of `letters`. NULL if there is neither. */
static char *take_word(const char **at, const char *letters)
{
    if (text_after(*at, "\"\"\"") || text_after(*at, "'''"))
        return take_long_string(at);
    if (**at == '"')
        return rc_take_quoted(at);
    bool quoted = scan_past(at, "'");
    const char *start = *at;
    size_t length = quoted ? strcspn(start, "'\n") : strspn(start, letters);
    *at += length;
    return (quoted ? scan_past(at, "'") : length) ? copy_start(start, length) : NULL;
}

/* A list of tables stands for its last one. NULL if the name holds a value. */
static struct rc_node *enter(struct rc_scan *scan, struct rc_node *table, const char *name)
{
    struct rc_node *child = rc_find(table, name) ?: rc_add(scan, table, RC_MAP, name, "");
    if (child && child->type == RC_LIST && child->children.count)
        child = child->children.items[child->children.count - 1];
    return child && child->type == RC_MAP ? child : NULL;
}

/* Gives the last name of a dotted key, and moves `*table` to the table that holds it. */
static char *take_key(struct rc_scan *scan, struct rc_node **table)
{
    while (*table) {
        skip(scan, " \t");
        AUTO_FREE char *name = take_word(&scan->at, KEY_LETTERS);
        skip(scan, " \t");
        if (!name || !scan_past(&scan->at, "."))
            return TAKE(name, NULL);
        *table = enter(scan, *table, name);
    }
    return NULL;
}

static bool read_pair(struct rc_scan *scan, struct rc_node *table);

static bool read_value(struct rc_scan *scan, struct rc_node *parent, const char *name)
{
    skip(scan, " \t");
    bool is_list = scan_past(&scan->at, "[");
    if (!is_list && !scan_past(&scan->at, "{")) {
        enum rc_type type = *scan->at == '"' || *scan->at == '\'' ? RC_TEXT : RC_BARE;
        AUTO_FREE char *text = take_word(&scan->at, KEY_LETTERS "+.:");
        return text && rc_add(scan, parent, type, name, text);
    }
    struct rc_node *node = rc_add(scan, parent, is_list ? RC_LIST : RC_MAP, name, "");
    for (bool more = true; node; more = scan_past(&scan->at, ",")) {
        skip(scan, " \t\n");
        if (scan_past(&scan->at, is_list ? "]" : "}"))
            return true;
        if (!more || !(is_list ? read_value(scan, node, "") : read_pair(scan, node)))
            return false;
        skip(scan, " \t\n");
    }
    return false;
}

static bool read_pair(struct rc_scan *scan, struct rc_node *table)
{
    AUTO_FREE char *name = take_key(scan, &table);
    return name && scan_past(&scan->at, "=") && !rc_find(table, name) && read_value(scan, table, name);
}

static struct rc_node *read_heading(struct rc_scan *scan, struct rc_node *table)
{
    bool listed = scan_past(&scan->at, "[");
    AUTO_FREE char *name = take_key(scan, &table);
    if (!name || !scan_past(&scan->at, listed ? "]]" : "]"))
        return NULL;
    if (!listed)
        return enter(scan, table, name);
    struct rc_node *list = rc_find(table, name) ?: rc_add(scan, table, RC_LIST, name, "");
    return list && list->type == RC_LIST ? rc_add(scan, list, RC_MAP, "", "") : NULL;
}

static bool read_toml(struct rc_scan *scan, struct rc_node *root)
{
    struct rc_node *table = root;
    for (skip(scan, " \t\n"); *scan->at; skip(scan, " \t\n")) {
        if (scan_past(&scan->at, "[") ? !(table = read_heading(scan, root)) : !read_pair(scan, table))
            return false;
        skip(scan, " \t");
        if (*scan->at && *scan->at != '\n')
            return false;
    }
    return true;
}

static void write_node(const struct rc_node *node, bool named, struct buffer *out)
{
    if (named) {
        (*node->name && !node->name[strspn(node->name, KEY_LETTERS)] ? buffer_add_text
                                                                     : rc_add_quoted)(out, node->name);
        buffer_add_text(out, " = ");
    }
    if (node->type == RC_TEXT || node->type == RC_BARE) {
        (node->type == RC_TEXT ? rc_add_quoted : buffer_add_text)(out, node->text);
        return;
    }
    buffer_add_text(out, node->type == RC_MAP ? "{" : "[");
    vector_foreach (child, &node->children) {
        buffer_add_text(out, child == node->children.items ? "" : ", ");
        write_node(*child, node->type == RC_MAP, out);
    }
    buffer_add_text(out, node->type == RC_MAP ? "}" : "]");
}

static void write_toml(const struct rc_node *root, struct buffer *out)
{
    vector_foreach (child, &root->children) {
        write_node(*child, true, out);
        buffer_add_text(out, "\n");
    }
}

const struct rc_format TOML_FORMAT = {"TOML", read_toml, write_toml, 0};
