#include "lib/policy/registries/rc.h"

#include <jansson.h>

#include "lib/base/scan.h"

struct rc_node *rc_new(void)
{
    struct rc_node *node = allocate(1, sizeof *node);
    node->type = RC_MAP;
    return node;
}

void rc_free(struct rc_node **node)
{
    if (!*node)
        return;
    vector_foreach (child, &(*node)->children)
        rc_free(child);
    free((*node)->children.items);
    free((*node)->name);
    free((*node)->text);
    free(TAKE(*node, NULL));
}

static unsigned line_reached(struct rc_scan *scan)
{
    for (; scan->counted < scan->at; scan->counted++)
        scan->line += *scan->counted == '\n';
    return scan->line;
}

struct rc_node *rc_add(struct rc_scan *scan, struct rc_node *parent, enum rc_type type, const char *name,
                       const char *text)
{
    if (parent->depth == RC_DEPTH_MAX || ++scan->nodes > RC_NODES_MAX)
        return NULL;
    struct rc_node *node = rc_new();
    *node = (struct rc_node){type, copy_text(name), copy_text(text), line_reached(scan),
                             .depth = parent->depth + 1};
    vector_push(&parent->children, node);
    return node;
}

struct rc_node *rc_find(const struct rc_node *map, const char *name)
{
    vector_foreach (child, &map->children)
        if (strcmp((*child)->name, name) == 0)
            return *child;
    return NULL;
}

void rc_remove(struct rc_node *parent, size_t index)
{
    rc_free(&parent->children.items[index]);
    for (parent->children.count--; index < parent->children.count; index++)
        parent->children.items[index] = parent->children.items[index + 1];
}

void rc_set_text(struct rc_node *node, char *text)
{
    free(node->text);
    node->text = text;
}

void rc_merge(const struct rc_format *format, struct rc_node *base, struct rc_node *over)
{
    bool is_list = format->list_depth && base->depth == format->list_depth;
    struct rc_node *rest = rc_new();
    rest->children = TAKE(base->children, rest->children);
    vector_foreach (child, &over->children) {
        for (size_t index = rest->children.count; !is_list && index-- > 0;) {
            struct rc_node **old = &rest->children.items[index];
            if (strcmp((*old)->name, (*child)->name) != 0)
                continue;
            if ((*old)->type == RC_MAP && (*child)->type == RC_MAP) {
                rc_merge(format, *old, *child);
                *old = TAKE(*child, *old);
            }
            rc_remove(rest, index);
        }
        vector_push(&base->children, *child);
    }
    vector_foreach (old, &rest->children)
        vector_push(&base->children, *old);
    over->children.count = rest->children.count = 0;
    rc_free(&rest);
}

struct rc_node *rc_parse(const struct rc_format *format, struct blob text, unsigned *line)
{
    AUTO_FREE char *plain = allocate(text.size + 1, 1);
    const char *bytes = text.data;
    size_t length = 0;
    for (size_t at = blob_starts_with(text, "\ufeff") ? strlen("\ufeff") : 0; at < text.size; at++)
        if (bytes[at] != '\r' || at + 1 == text.size || bytes[at + 1] != '\n')
            plain[length++] = (char)(bytes[at] == '\r' ? '\n' : bytes[at]);
    struct rc_scan scan = {plain, plain, .line = 1};
    AUTO_RC struct rc_node *root = rc_new();
    if (strlen(plain) == length && format->read(&scan, root))
        return TAKE(root, NULL);
    *line = line_reached(&scan);
    return NULL;
}

char *rc_to_text(const struct rc_format *format, const struct rc_node *root)
{
    struct buffer out = {0};
    buffer_cut(&out, 0);
    format->write(root, &out);
    return out.data;
}

char *rc_trimmed(const char *start, size_t length)
{
    for (; length && isspace((unsigned char)*start); length--)
        start++;
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    return copy_start(start, length);
}

void rc_add_quoted(struct buffer *out, const char *text)
{
    buffer_add_text(out, "\"");
    for (; *text; text++) {
        if (*text == '\n')
            buffer_add_text(out, "\\n");
        else if (iscntrl((unsigned char)*text))
            buffer_format(out, "\\u%04x", *text);
        else if (*text == '"' || *text == '\\')
            buffer_format(out, "\\%c", *text);
        else
            buffer_add(out, text, 1);
    }
    buffer_add_text(out, "\"");
}

char *rc_take_quoted(const char **at)
{
    const char *start = *at, *end = start + 1;
    for (; *end && *end != '"' && *end != '\n'; end++)
        end += *end == '\\' && end[1];
    if (*end != '"')
        return NULL;
    *at = end + 1;
    if (!memchr(start, '\\', end - start))
        return copy_start(start + 1, end - start - 1);
    json_auto_t *string = json_loadb(start, *at - start, JSON_DECODE_ANY, NULL);
    return string ? copy_text(json_string_value(string)) : NULL;
}
