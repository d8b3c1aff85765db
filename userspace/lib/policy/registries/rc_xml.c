/* As much of XML as Maven's and NuGet's settings use. A document type, which can define entities, is refused.
 */
#include "lib/base/scan.h"
#include "lib/policy/registries/rc.h"

#define SPACES " \t\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"

static const struct entity {
    const char *name;
    char byte;
} ENTITIES[] = {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}, {0}};

/* An entity that is not ASCII stays as it was written. */
static void take_character(const char **at, struct buffer *text)
{
    for (const struct entity *entity = ENTITIES; **at == '&' && entity->name; entity++) {
        if (scan_past(at, entity->name)) {
            buffer_add(text, &entity->byte, 1);
            return;
        }
    }
    char *end = NULL;
    bool is_hex = text_after(*at, "&#x");
    unsigned long code = text_after(*at, "&#") ? strtoul(*at + 2 + is_hex, &end, is_hex ? 16 : 10) : 0;
    bool is_ascii = code >= ' ' && code <= '~' && *end == ';';
    buffer_add(text, is_ascii ? &(char){(char)code} : *at, 1);
    *at = is_ascii ? end + 1 : *at + 1;
}

/* `text` may be NULL. */
static bool take_until(struct rc_scan *scan, const char *end, struct buffer *text)
{
    const char *found = strstr(scan->at, end);
    if (found && text)
        buffer_add(text, scan->at, found - scan->at);
    scan->at = found ? found + strlen(end) : scan->at;
    return found;
}

static char *take_name(struct rc_scan *scan, const char *prefix)
{
    const char *start = scan->at;
    while (*scan->at & 0x80 || (*scan->at && strchr(NAME_LETTERS, *scan->at)))
        scan->at++;
    char *name = scan->at > start ? format_text("%s%.*s", prefix, (int)(scan->at - start), start) : NULL;
    scan->at += strspn(scan->at, SPACES);
    return name;
}

static bool read_attribute(struct rc_scan *scan, struct rc_node *element)
{
    AUTO_FREE char *name = take_name(scan, "@");
    if (!name || !scan_past(&scan->at, "="))
        return false;
    scan->at += strspn(scan->at, SPACES);
    const char quote[] = {*scan->at == '"' ? '"' : '\'', 0};
    if (!scan_past(&scan->at, quote))
        return false;
    AUTO_BUFFER struct buffer text = {0};
    while (*scan->at && *scan->at != *quote)
        take_character(&scan->at, &text);
    if (!scan_past(&scan->at, quote))
        return false;
    scan->at += strspn(scan->at, SPACES);
    return rc_add(scan, element, RC_TEXT, name, text.data ?: "");
}

static bool read_element(struct rc_scan *scan, struct rc_node *parent);

/* Up to an end tag, or the end of the file. */
static bool read_content(struct rc_scan *scan, struct rc_node *element, struct buffer *text)
{
    bool well = true;
    while (well && *scan->at && !text_after(scan->at, "</")) {
        if (*scan->at != '<')
            take_character(&scan->at, text);
        else if (scan_past(&scan->at, "<!--"))
            well = take_until(scan, "-->", NULL);
        else if (scan_past(&scan->at, "<?"))
            well = take_until(scan, "?>", NULL);
        else if (scan_past(&scan->at, "<![CDATA["))
            well = take_until(scan, "]]>", text);
        else
            well = read_element(scan, element);
    }
    return well;
}

static bool read_element(struct rc_scan *scan, struct rc_node *parent)
{
    scan->at++;
    AUTO_FREE char *name = take_name(scan, "");
    struct rc_node *element = name ? rc_add(scan, parent, RC_MAP, name, "") : NULL;
    while (element && *scan->at != '/' && *scan->at != '>')
        if (!read_attribute(scan, element))
            return false;
    if (!element)
        return false;
    AUTO_BUFFER struct buffer text = {0};
    if (!scan_past(&scan->at, "/>")) {
        if (!scan_past(&scan->at, ">") || !read_content(scan, element, &text) || !scan_past(&scan->at, "</"))
            return false;
        AUTO_FREE char *closed = take_name(scan, "");
        if (!closed || strcmp(closed, name) != 0 || !scan_past(&scan->at, ">"))
            return false;
    }
    if (!element->children.count) {
        element->type = RC_TEXT;
        rc_set_text(element, rc_trimmed(text.data ?: "", text.length));
    }
    return true;
}

static bool read_xml(struct rc_scan *scan, struct rc_node *root)
{
    AUTO_BUFFER struct buffer text = {0};
    return read_content(scan, root, &text) && !*scan->at && root->children.count <= 1 &&
           strspn(text.data ?: "", SPACES) == text.length;
}

static void add_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        const struct entity *entity = ENTITIES;
        while (entity->name && entity->byte != *text)
            entity++;
        if (entity->name && !text_after(text, "&#"))
            buffer_add_text(out, entity->name);
        else
            buffer_add(out, text, 1);
    }
}

static void write_xml(const struct rc_node *parent, struct buffer *out)
{
    vector_foreach (child, &parent->children) {
        const struct rc_node *node = *child;
        if (*node->name == '@')
            continue;
        int indent = 2 * (int)parent->depth;
        buffer_format(out, "%*s<%s", indent, "", node->name);
        bool has_elements = false;
        vector_foreach (attribute, &node->children) {
            has_elements |= *(*attribute)->name != '@';
            if (*(*attribute)->name != '@')
                continue;
            buffer_format(out, " %s=\"", (*attribute)->name + 1);
            add_escaped(out, (*attribute)->text);
            buffer_add_text(out, "\"");
        }
        buffer_add_text(out, has_elements ? ">\n" : ">");
        add_escaped(out, node->text);
        write_xml(node, out);
        buffer_format(out, "%*s</%s>\n", has_elements ? indent : 0, "", node->name);
    }
}

const struct rc_format XML_FORMAT = {"XML", read_xml, write_xml, 2};
