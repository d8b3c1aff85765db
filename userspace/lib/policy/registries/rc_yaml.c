/* YAML, for yarn, pnpm and Ruby. */
#include "lib/policy/registries/rc.h"
#include "lib/yaml/document.h"

#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"

static bool add_children(struct rc_scan *scan, struct rc_node *parent, const struct yaml_node *from)
{
    bool is_map = from->type == NODE_MAP;
    for (size_t index = is_map; index < from->children.count; index += 1 + is_map) {
        const struct yaml_node *value = from->children.items[index];
        enum rc_type type = value->type == NODE_MAP ? RC_MAP : value->type == NODE_LIST ? RC_LIST : RC_TEXT;
        scan->line = value->line;
        if (value->type == NODE_EMPTY)
            continue;
        struct rc_node *node =
            rc_add(scan, parent, type, is_map ? from->children.items[index - 1]->text : "", value->text);
        if (!node || !add_children(scan, node, value))
            return false;
    }
    return true;
}

static bool read_yaml(struct rc_scan *scan, struct rc_node *root)
{
    CLEANUP(document_clear) struct document document;
    struct error error;
    if (document_parse("", (struct blob){(void *)scan->at, strlen(scan->at)}, &document, &error) < 0) {
        scan->line = strtoul(error.text + strlen(":"), NULL, 10);
        return false;
    }
    return !document.roots.count ||
           (document.roots.items[0]->type == NODE_MAP && add_children(scan, root, document.roots.items[0]));
}

/* Ruby tells :name from ":name", and false from "false". */
static void add_word(struct buffer *out, const char *text, bool is_key)
{
    size_t length = strspn(text, PLAIN_LETTERS);
    bool is_plain = length && !text[length] && *text != '-' && *text != '.' &&
                    (is_key || (text[length - 1] != ':' && *text != ':' && strcmp(text, "null") != 0));
    (is_plain ? buffer_add_text : rc_add_quoted)(out, text);
}

/* In blocks, which is all that Bundler reads. */
static void write_yaml(const struct rc_node *parent, struct buffer *out)
{
    vector_foreach (child, &parent->children) {
        const struct rc_node *node = *child;
        buffer_format(out, "%*s", 2 * (int)parent->depth, "");
        if (parent->type == RC_MAP)
            add_word(out, node->name, true);
        buffer_add_text(out, parent->type == RC_MAP ? ":" : "-");
        if (!node->children.count)
            buffer_add_text(out, node->type == RC_MAP ? " {}" : node->type == RC_LIST ? " []" : " ");
        if (node->type == RC_TEXT)
            add_word(out, node->text, false);
        buffer_add_text(out, "\n");
        write_yaml(node, out);
    }
}

const struct rc_format YAML_FORMAT = {"YAML", read_yaml, write_yaml, 0};
