#include "lib/yaml/document.h"

#include <yaml.h>

#include "lib/base/escape.h"

#define NO_BREAK_SPACE "\u00a0"
#define RETYPE_SPACES "this line has a no-break space, as text copied from a web page does; retype its spaces"

struct anchor {
    char *name;
    struct node *node;
};

struct builder {
    yaml_parser_t parser;
    struct blob text;
    struct document *document;
    VECTOR(struct anchor) anchors;
    struct error *error;
};

int document_fail(const struct document *document, const struct node *at, struct error *error,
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

static struct node place_of(yaml_mark_t mark)
{
    return (struct node){.line = mark.line + 1, .column = mark.column + 1};
}

static char *copy_line(struct blob text, size_t line)
{
    const char *start = text.data;
    const char *end = start + text.size;
    for (const char *newline; line && (newline = memchr(start, '\n', end - start)); line--)
        start = newline + 1;
    const char *stop = memchr(start, '\n', end - start) ?: end;
    return format_text("%.*s", line ? 0 : (int)(stop - start), start);
}

/* Turns libyaml's account of its own state into what the writer should change. */
static const char *likely_fix(const struct builder *builder)
{
    const yaml_parser_t *parser = &builder->parser;
    const char *context = parser->context ?: "";
    AUTO_FREE char *line = copy_line(builder->text, parser->problem_mark.line);
    if (strstr(line, NO_BREAK_SPACE))
        return RETYPE_SPACES;
    if (strncmp(line, "```", 3) == 0)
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

static int fail_encoding(const struct builder *builder)
{
    struct node place = {.line = 1, .column = 1};
    const char *text = builder->text.data;
    for (size_t at = 0; at < builder->parser.problem_offset && at < builder->text.size; at++) {
        place.line += text[at] == '\n';
        place.column = text[at] == '\n' ? 1 : place.column + 1;
    }
    return document_fail(builder->document, &place, builder->error, "%s; save the file as UTF-8 text",
                         builder->parser.problem);
}

static int next_event(struct builder *builder, yaml_event_t *event)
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
    struct node place = place_of(scanning ? parser->context_mark : parser->problem_mark);
    return document_fail(builder->document, &place, builder->error, "%s (%s)", likely_fix(builder),
                         parser->problem);
}

static struct node *add_node(struct builder *builder, const yaml_event_t *event, enum node_type type,
                             size_t text_length)
{
    struct node *node = allocate(1, sizeof *node + text_length + 1);
    *node = place_of(event->start_mark);
    node->type = type;
    vector_push(&builder->document->nodes, node);
    return node;
}

/* An anchor counts once its node is whole, so that no node can hold itself. */
static int finish_node(struct builder *builder, struct node *node, const yaml_char_t *anchor,
                       const yaml_char_t *tag)
{
    if (tag)
        return document_fail(
            builder->document, node, builder->error,
            "a pattern cannot be negated with !, and a name that starts with ! needs quotes");
    if (anchor && builder->anchors.count == DOCUMENT_ANCHORS_MAX)
        return document_fail(builder->document, node, builder->error, "more than %d anchors",
                             DOCUMENT_ANCHORS_MAX);
    if (anchor)
        vector_push(&builder->anchors, (struct anchor){copy_text((const char *)anchor), node});
    return 0;
}

static int build_alias(struct builder *builder, const yaml_event_t *event, struct node **node)
{
    *node = NULL;
    vector_foreach (anchor, &builder->anchors) {
        if (strcmp(anchor->name, (const char *)event->data.alias.anchor) == 0)
            *node = anchor->node;
    }
    struct node place = place_of(event->start_mark);
    if (*node)
        return 0;
    document_fail(builder->document, &place, builder->error,
                  "a value that starts with * needs quotes, as in \"*%s\"", event->data.alias.anchor);
    return -EINVAL;
}

static int build_scalar(struct builder *builder, const yaml_event_t *event, struct node **node)
{
    const char *text = (const char *)event->data.scalar.value;
    size_t length = event->data.scalar.length;
    bool empty = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                 (length == 0 || strcmp(text, "~") == 0 || strcmp(text, "null") == 0);
    *node = add_node(builder, event, empty ? NODE_EMPTY : NODE_TEXT, length);
    memcpy((*node)->text, text, length);
    if (length > DOCUMENT_VALUE_MAX)
        return document_fail(builder->document, *node, builder->error, "a value may have at most %d bytes",
                             DOCUMENT_VALUE_MAX);
    if (strlen(text) != length)
        return document_fail(builder->document, *node, builder->error, "a value cannot hold a NUL byte");
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && strstr(text, NO_BREAK_SPACE))
        return document_fail(builder->document, *node, builder->error, RETYPE_SPACES);
    /* Two items with no comma or dash between them would otherwise be folded into one that matches nothing.
     */
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && event->start_mark.line != event->end_mark.line)
        return document_fail(
            builder->document, *node, builder->error,
            "\"%.80s\" runs on into the next line; look for a missing colon, comma or dash, and "
            "check the indentation",
            text);
    return finish_node(builder, *node, event->data.scalar.anchor, event->data.scalar.tag);
}

static int build_node(struct builder *builder, const yaml_event_t *event, unsigned depth, struct node **node);

static int build_children(struct builder *builder, struct node *parent, unsigned depth)
{
    if (depth == DOCUMENT_DEPTH_MAX)
        return document_fail(builder->document, parent, builder->error, "nested more than %d deep",
                             DOCUMENT_DEPTH_MAX);
    for (;;) {
        CLEANUP(yaml_event_delete) yaml_event_t event = {0};
        int result = next_event(builder, &event);
        if (result < 0 || event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
            return result;
        struct node *child;
        result = build_node(builder, &event, depth + 1, &child);
        if (result < 0)
            return result;
        vector_push(&parent->children, child);
    }
}

static int build_node(struct builder *builder, const yaml_event_t *event, unsigned depth, struct node **node)
{
    if (event->type == YAML_ALIAS_EVENT)
        return build_alias(builder, event, node);
    if (event->type == YAML_SCALAR_EVENT)
        return build_scalar(builder, event, node);
    bool list = event->type == YAML_SEQUENCE_START_EVENT;
    *node = add_node(builder, event, list ? NODE_LIST : NODE_MAP, 0);
    TRY(build_children(builder, *node, depth));
    return list
               ? finish_node(builder, *node, event->data.sequence_start.anchor,
                             event->data.sequence_start.tag)
               : finish_node(builder, *node, event->data.mapping_start.anchor, event->data.mapping_start.tag);
}

static int build_roots(struct builder *builder)
{
    for (;;) {
        CLEANUP(yaml_event_delete) yaml_event_t event = {0};
        int result = next_event(builder, &event);
        if (result < 0 || event.type == YAML_STREAM_END_EVENT)
            return result;
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;
        struct node *root;
        result = build_node(builder, &event, 0, &root);
        if (result < 0)
            return result;
        if (root->type != NODE_EMPTY)
            vector_push(&builder->document->roots, root);
    }
}

int document_parse(const char *name, struct blob text, struct document *document, struct error *error)
{
    *document = (struct document){.name = name};
    struct builder builder = {.text = text, .document = document, .error = error};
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
