/* Events in columns and colours. */
#include "lib/base/escape.h"
#include "lib/events/event.h"

bool display_wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0 && isatty(fd);
}

const char *severity_style(enum severity severity)
{
    static const char *const styles[SEVERITY_COUNT] = {STYLE_DIM, "36", "33", "1;31"};
    return styles[severity];
}

static void set_style(struct buffer *out, const char *style)
{
    if (!style)
        return;
    buffer_add_text(out, "\033[");
    buffer_add_text(out, style);
    buffer_add_text(out, "m");
}

void display_cell(struct buffer *out, const char *style, const char *text, size_t width)
{
    set_style(out, style);
    size_t start = out->length;
    buffer_add_escaped(out, text);
    size_t characters = 0;
    for (size_t at = start; at < out->length; at++)
        characters += (out->data[at] & 0xc0) != 0x80;
    set_style(out, style ? "0" : NULL);
    for (; characters < width; characters++)
        buffer_add_text(out, " ");
}

static void add_time(struct buffer *out, uint64_t time, bool with_date)
{
    static __thread time_t known_second = -1;
    static __thread char known[sizeof "2027-01-05 10:00:00"];
    time_t second = (time_t)(time / NANOSECONDS);
    if (second != known_second)
        strftime(known, sizeof known, "%F %T", localtime_r(&second, &(struct tm){0}));
    known_second = second;
    buffer_add_text(out, with_date ? known : known + strlen("2027-01-05 "));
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
    display_subject(event, out);
    set_style(out, colour ? STYLE_DIM : NULL);
    display_origin(event, out);
    set_style(out, colour ? "0" : NULL);
    buffer_add_text(out, "\n");
}
