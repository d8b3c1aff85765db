#include "lib/events/event.h"

#include "lib/base/escape.h"

bool display_wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0 && isatty(fd);
}

const char *severity_style(enum severity severity)
{
    static const char *const styles[SEVERITY_COUNT] = {
        [SEVERITY_INFO] = STYLE_DIM,
        [SEVERITY_NOTICE] = "36",
        [SEVERITY_WARNING] = "33",
        [SEVERITY_CRITICAL] = "1;31",
    };
    return styles[severity];
}

static void set_style(struct buffer *out, const char *style)
{
    buffer_add_text(out, "\033[");
    buffer_add_text(out, style);
    buffer_add_text(out, "m");
}

void display_cell(struct buffer *out, const char *style, const char *text, size_t width)
{
    if (style)
        set_style(out, style);
    size_t start = out->length;
    buffer_add_escaped(out, text);
    size_t characters = 0;
    for (size_t at = start; at < out->length; at++)
        characters += (out->data[at] & 0xc0) != 0x80;
    if (style)
        set_style(out, "0");
    for (; characters < width; characters++)
        buffer_add_text(out, " ");
}

static void add_time(struct buffer *out, uint64_t time, bool with_date)
{
    static __thread time_t known_second = -1;
    static __thread char known[sizeof "2027-01-05 10:00:00"];
    time_t second = (time_t)(time / NANOSECONDS);
    if (second != known_second) {
        struct tm parts;
        strftime(known, sizeof known, "%Y-%m-%d %H:%M:%S", localtime_r(&second, &parts));
        known_second = second;
    }
    buffer_add_text(out, with_date ? known : known + strlen("2027-01-05 "));
}

static void add_part(struct buffer *out, const char *before, const char *text, const char *after)
{
    if (!text || !*text)
        return;
    buffer_add_text(out, before);
    buffer_add_escaped(out, text);
    buffer_add_text(out, after);
}

static void add_subject(struct buffer *out, const struct event *event)
{
    if (event->kind == KIND_LOST) {
        buffer_add_number(out, event->count);
        buffer_add_text(out, event->count == 1 ? " event lost" : " events lost");
    } else {
        add_part(out, "", event->target, "");
    }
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
    if (event->count > 1 && event->kind != KIND_LOST) {
        buffer_add_text(out, "  x");
        buffer_add_number(out, event->count);
    }
}

static void add_origin(struct buffer *out, const struct event *event)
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

static void add_column(struct buffer *out, const char *style, const char *text, size_t width)
{
    display_cell(out, style, text && *text ? text : "-", width);
    buffer_add_text(out, " ");
}

void display_row(const struct event *event, bool with_date, bool colour, struct buffer *out)
{
    const char *style = colour ? severity_style(event->severity) : NULL;
    add_time(out, event->time, with_date);
    buffer_add_text(out, " ");
    add_column(out, NULL, event->sandbox, strlen("opencode-7f3a"));
    add_column(out, style, severity_names[event->severity], strlen("critical"));
    add_column(out, style, verdict_names[event->verdict], strlen("would_deny"));
    add_column(out, NULL, kind_names[event->kind], strlen("process"));
    add_column(out, NULL, event->op, strlen("truncate"));
    add_subject(out, event);
    if (colour)
        set_style(out, STYLE_DIM);
    add_origin(out, event);
    if (colour)
        set_style(out, "0");
    buffer_add_text(out, "\n");
}

void display_sentence(const struct event *event, struct buffer *out)
{
    add_part(out, "", event->sandbox, ": ");
    if (event->kind != KIND_LOST) {
        add_part(out, "", verdict_names[event->verdict], " ");
        add_part(out, "", event->op, " ");
    }
    add_subject(out, event);
    add_origin(out, event);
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
