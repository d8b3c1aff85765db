/* An event in words, for the journal and for people. */
#include "lib/base/escape.h"
#include "lib/events/event.h"

static void add_part(struct buffer *out, const char *before, const char *text, const char *after)
{
    if (!text || !*text)
        return;
    buffer_add_text(out, before);
    buffer_add_escaped(out, text);
    buffer_add_text(out, after);
}

void display_subject(const struct event *event, struct buffer *out)
{
    if (event->kind == KIND_LOST)
        buffer_format(out, "%lu event%s lost", event->count, event->count == 1 ? "" : "s");
    else
        add_part(out, "", event->target, "");
    add_part(out, " (", event->address, ")");
    add_part(out, " (run by ", event->interpreter, ")");
    if (event->argv_length) {
        buffer_add_text(out, "  $ ");
        buffer_add_command(out, event->argv, event->argv_length);
    }
    add_part(out, "  in ", event->cwd, "");
    add_part(out, ": ", event->detail, "");
    if (event->verdict == VERDICT_ASK && event->request)
        buffer_format(out, "  #%lu", event->request);
    if (event->count > 1 && event->kind != KIND_LOST)
        buffer_format(out, "  x%lu", event->count);
}

void display_origin(const struct event *event, struct buffer *out)
{
    if (event->pid) {
        buffer_add_text(out, "  ");
        add_part(out, "", event->exe ? basename(event->exe) : NULL, "");
        buffer_add_text(out, "[");
        buffer_add_number(out, event->pid);
        buffer_add_text(out, "]");
    }
    add_part(out, "  ", event->rule, "");
}

void display_sentence(const struct event *event, struct buffer *out)
{
    add_part(out, "", event->sandbox, ": ");
    if (event->kind != KIND_LOST) {
        add_part(out, "", verdict_names[event->verdict], " ");
        add_part(out, "", event->op, " ");
    }
    display_subject(event, out);
    display_origin(event, out);
}

void display_act(const struct event *event, struct buffer *out)
{
    if (event->kind != KIND_EXEC) {
        add_part(out, "reach ", event->target, "");
        return;
    }
    buffer_add_text(out, "run ");
    buffer_add_command(out, event->argv, event->argv_length);
    add_part(out, strcmp(event->op, "with") ? " (" : " (with the secret ", event->target, ")");
    add_part(out, " in ", event->cwd, "");
}
