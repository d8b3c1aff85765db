#include "lib/yaml/document.h"

#include <yaml.h>

#include "lib/base/escape.h"
#include "lib/base/scan.h"

#define NO_BREAK_SPACE "\u00a0"
#define RETYPE_SPACES "this line has a no-break space, as text copied from a web page does; retype its spaces"

struct anchor {
    char *name;
    struct yaml_node *node;
};

struct tree_builder {
    yaml_parser_t parser;
    struct blob text;
    struct document *document;
    VECTOR(struct anchor) anchors;
    struct error *error;
};

#define REFUSE(builder, node, ...) document_fail((builder)->document, node, (builder)->error, __VA_ARGS__)

int document_fail(const struct document *document, const struct yaml_node *at, struct error *error,
                  const char *format, ...)
{
    char message[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_FREE char *placed = format_text("%s:%u:%u: %s", document->name, at->line, at->column, message);
    AUTO_FREE char *safe = escape_text(placed);
    return fail(error, EINVAL, "%s", safe);
}

static struct yaml_node place_of(yaml_mark_t mark)
{
    return (struct yaml_node){.line = mark.line + 1, .column = mark.column + 1};
}

static char *copy_line(struct blob text, size_t number)
{
    for (struct blob line; scan_line(&text, &line);)
        if (number-- == 0)
            return blob_to_text(line);
    return copy_text("");
}

/* Turns libyaml's account of its own state into what the writer should change. */
static const char *likely_fix(const struct tree_builder *builder)
{
    const yaml_parser_t *parser = &builder->parser;
    const char *context = parser->context ?: "";
    AUTO_FREE char *line = copy_line(builder->text, parser->problem_mark.line);
    if (strstr(line, NO_BREAK_SPACE))
        return RETYPE_SPACES;
    if (text_after(line, "```"))
        return "remove the ``` lines, which are Markdown";
    if (strstr(context, "alias"))
        return "a value that starts with * needs quotes, as in \"*.example.com\"";
    if (strstr(parser->problem, "tab character") || memchr(line, '\t', strspn(line, " \t-")))
        return "indent with spaces, not with a tab";
    if (strstr(context, "quoted scalar"))
        return strstr(parser->problem, "escape") ? "put a value that has a backslash in single quotes"
                                                 : "a quote is never closed";
    if (strstr(context, "next token") || strstr(context, "tag") || strstr(context, "anchor"))
        return "a value that starts with a symbol needs quotes";
    if (strstr(context, "flow"))
        return "look for a missing comma or bracket, and put quotes round a value that has any of {}[],?:";
    if (strstr(context, "simple key"))
        return "a key needs a colon and a space after it, and a list item needs \"- \" before it";
    if (strpbrk(line, "{["))
        return "check the indentation, and put quotes round a value that starts with { or [";
    return "check the indentation, and that each key has a colon and a space after it";
}

static int fail_encoding(const struct tree_builder *builder)
{
    struct yaml_node place = {.line = 1, .column = 1};
    const char *text = builder->text.data;
    for (size_t at = 0; at < builder->parser.problem_offset && at < builder->text.size; at++) {
        place.line += text[at] == '\n';
        place.column = text[at] == '\n' ? 1 : place.column + 1;
    }
    return REFUSE(builder, &place, "%s; save the file as UTF-8 text", builder->parser.problem);
}

static int next_event(struct tree_builder *builder, yaml_event_t *event)
{
    const yaml_parser_t *parser = &builder->parser;
    if (yaml_parser_parse(&builder->parser, event))
        return 0;
    if (!parser->problem)
        return fail(builder->error, ENOMEM, "out of memory");
    if (parser->error == YAML_READER_ERROR)
        return fail_encoding(builder);
    /* The scanner notices late, so the start of the token is the better place. */
    bool scanning =
        parser->error == YAML_SCANNER_ERROR && parser->context && !strstr(parser->problem, "tab ");
    struct yaml_node place = place_of(scanning ? parser->context_mark : parser->problem_mark);
    return REFUSE(builder, &place, "%s (%s)", likely_fix(builder), parser->problem);
}

static struct yaml_node *add_node(struct tree_builder *builder, const yaml_event_t *event,
                                  enum yaml_node_type type, size_t text_length)
{
    struct yaml_node *node = allocate(1, sizeof *node + text_length + 1);
    *node = place_of(event->start_mark);
    node->type = type;
    vector_push(&builder->document->nodes, node);
    return node;
}

/* An anchor counts once its node is whole, so that no node can hold itself. */
static int finish_node(struct tree_builder *builder, struct yaml_node *node, const yaml_char_t *anchor,
                       const yaml_char_t *tag)
{
    if (tag)
        return REFUSE(builder, node,
                      "a pattern cannot be negated with !, and a name that starts with ! needs quotes");
    if (anchor && builder->anchors.count == DOCUMENT_ANCHORS_MAX)
        return REFUSE(builder, node, "more than %d anchors", DOCUMENT_ANCHORS_MAX);
    if (anchor)
        vector_push(&builder->anchors, (struct anchor){copy_text((const char *)anchor), node});
    return 0;
}

static int build_alias(struct tree_builder *builder, const yaml_event_t *event, struct yaml_node **node)
{
    const char *name = (const char *)event->data.alias.anchor;
    *node = NULL;
    vector_foreach (anchor, &builder->anchors)
        if (strcmp(anchor->name, name) == 0)
            *node = anchor->node;
    struct yaml_node place = place_of(event->start_mark);
    if (*node)
        return 0;
    REFUSE(builder, &place, "a value that starts with * needs quotes, as in \"*%s\"", name);
    return -EINVAL;
}

static int build_scalar(struct tree_builder *builder, const yaml_event_t *event, struct yaml_node **node)
{
    const char *text = (const char *)event->data.scalar.value;
    size_t length = event->data.scalar.length;
    bool plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool empty = plain && words_have(WORDS("", "~", "null"), text);
    *node = add_node(builder, event, empty ? NODE_EMPTY : NODE_TEXT, length);
    memcpy((*node)->text, text, length);
    if (length > DOCUMENT_VALUE_MAX)
        return REFUSE(builder, *node, "a value may have at most %d bytes", DOCUMENT_VALUE_MAX);
    if (strlen(text) != length)
        return REFUSE(builder, *node, "a value cannot hold a NUL byte");
    if (plain && strstr(text, NO_BREAK_SPACE))
        return REFUSE(builder, *node, RETYPE_SPACES);
    /* Two items with no comma or dash between them would be folded into one that matches nothing. */
    if (plain && event->start_mark.line != event->end_mark.line)
        return REFUSE(builder, *node,
                      "\"%.80s\" runs on into the next line; look for a missing colon, comma or dash, and "
                      "check the indentation",
                      text);
    return finish_node(builder, *node, event->data.scalar.anchor, event->data.scalar.tag);
}

static int build_node(struct tree_builder *builder, const yaml_event_t *event, unsigned depth,
                      struct yaml_node **node)
{
    if (event->type == YAML_ALIAS_EVENT)
        return build_alias(builder, event, node);
    if (event->type == YAML_SCALAR_EVENT)
        return build_scalar(builder, event, node);
    bool list = event->type == YAML_SEQUENCE_START_EVENT;
    *node = add_node(builder, event, list ? NODE_LIST : NODE_MAP, 0);
    if (depth == DOCUMENT_DEPTH_MAX)
        return REFUSE(builder, *node, "nested more than %d deep", DOCUMENT_DEPTH_MAX);
    for (struct yaml_node *child;;) {
        CLEANUP(yaml_event_delete) yaml_event_t next = {0};
        TRY(next_event(builder, &next));
        if (next.type == YAML_SEQUENCE_END_EVENT)
            return finish_node(builder, *node, event->data.sequence_start.anchor,
                               event->data.sequence_start.tag);
        if (next.type == YAML_MAPPING_END_EVENT)
            return finish_node(builder, *node, event->data.mapping_start.anchor,
                               event->data.mapping_start.tag);
        TRY(build_node(builder, &next, depth + 1, &child));
        vector_push(&(*node)->children, child);
    }
}

static int build_roots(struct tree_builder *builder)
{
    for (;;) {
        CLEANUP(yaml_event_delete) yaml_event_t event = {0};
        TRY(next_event(builder, &event));
        if (event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;
        struct yaml_node *root;
        TRY(build_node(builder, &event, 0, &root));
        if (root->type != NODE_EMPTY)
            vector_push(&builder->document->roots, root);
    }
}

int document_parse(const char *name, struct blob text, struct document *document, struct error *error)
{
    *document = (struct document){.name = name};
    struct tree_builder builder = {.text = text, .document = document, .error = error};
    if (!yaml_parser_initialize(&builder.parser))
        return fail(error, ENOMEM, "out of memory");
    yaml_parser_set_input_string(&builder.parser, text.data, text.size);
    int result = build_roots(&builder);
    yaml_parser_delete(&builder.parser);
    vector_foreach (anchor, &builder.anchors)
        free(anchor->name);
    free(builder.anchors.items);
    return result;
}

void document_clear(struct document *document)
{
    vector_foreach (node, &document->nodes) {
        free((*node)->children.items);
        free(*node);
    }
    free(document->nodes.items);
    free(document->roots.items);
    *document = (struct document){0};
}
