/* Lays the panel out for a window of any size. */
#include "client/panel/list.h"
#include "client/terminal/sequence.h"

#define USUAL_COLUMNS 80
#define USUAL_ROWS 24
#define COLUMNS_MAX 200
#define ROWS_MAX 200
#define LABEL_COLUMNS 7
#define ACT_COLUMNS 48
#define CHANGES_LINES_MAX 2
#define STYLE_SELECTED "7"
#define WORD_PROMPT "Type " CONFIRMING_WORD " and Enter: "

/* Terminals disagree on the width of what is not ASCII, so it counts as the most that it can take. */
static size_t bytes_that_fit(const char *text, size_t columns)
{
    size_t at = 0;
    for (size_t width; text[at] && (width = text[at] & 0x80 ? 2 : 1) <= columns; columns -= width)
        for (at++; (text[at] & 0xc0) == 0x80; at++)
            ;
    return at;
}

static char *cut_to_fit(const char *text, size_t columns)
{
    if (!text[bytes_that_fit(text, columns)])
        return copy_text(text);
    return format_text("%.*s...", (int)bytes_that_fit(text, columns - strlen("...")), text);
}

/* Every line after the first is indented, so that none can pass for a label's. */
static void add_wrapped(strings *lines, const char *label, const char *text, size_t columns)
{
    size_t indent = *label ? LABEL_COLUMNS : 0;
    do {
        size_t length = bytes_that_fit(text, columns - indent);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
        if (space && (size_t)(space - text) > length / 2)
            length = space - text;
        vector_push(lines, format_text("%-*s%.*s", (int)indent, TAKE(label, ""), (int)length, text));
        text += length + (text[length] == ' ');
    } while (*text);
}

static strings describe_selected(const struct view *view, size_t columns)
{
    strings lines = {0};
    if (view->selected == NO_ROW)
        return lines;
    const struct row *row = &view->list->rows.items[view->selected];
    add_wrapped(&lines, "Who", row->who, columns);
    add_wrapped(&lines, "What", row->what, columns);
    add_wrapped(&lines, "Why", row->why, columns);
    add_wrapped(&lines, row->can_allow ? "Allow" : "No fix", row->remedy, columns);
    return lines;
}

static void add_keys(const struct view *view, strings *lines, size_t columns)
{
    if (view->word) {
        AUTO_FREE char *prompt = format_text(WORD_PROMPT "%s", view->word);
        add_wrapped(lines, "", prompt, columns);
        return;
    }
    const struct row *row = view->selected == NO_ROW ? NULL : &view->list->rows.items[view->selected];
    bool can_allow = row && row->can_allow;
    const char *const keys[] = {can_allow ? "[a] allow for this run" : "", can_allow ? "[A] always" : "",
                                row ? "[n] refuse" : "", view->list->rows.count > 1 ? "[j/k] select" : "",
                                "[Esc] return"};
    struct buffer line = {0};
    for (size_t at = 0; at < COUNT_OF(keys); at++) {
        if (line.length && line.length + strlen("  ") + strlen(keys[at]) > columns)
            vector_push(lines, TAKE(line, (struct buffer){0}).data);
        buffer_format(&line, "%s%s", line.length && *keys[at] ? "  " : "", keys[at]);
    }
    vector_push(lines, line.data);
}

static strings make_footer(const struct view *view, size_t columns)
{
    strings lines = {0};
    AUTO_FREE char *all = format_text("Changes: %s", view->list->changes);
    AUTO_FREE char *changes = cut_to_fit(all, CHANGES_LINES_MAX * columns * 3 / 4);
    add_wrapped(&lines, "", changes, columns);
    if (view->message || view->list->trouble)
        add_wrapped(&lines, "", view->message ?: view->list->trouble, columns);
    add_keys(view, &lines, columns);
    return lines;
}

static void add_line(const struct view *view, const char *style, const char *text, struct buffer *out)
{
    buffer_add_text(out, out->length || view->plain ? "\r\n" : CSI "H");
    buffer_add_text(out, view->plain ? "" : CSI "K");
    display_cell(out, view->plain ? NULL : style, text, 0);
}

static void add_lines(const struct view *view, const strings *lines, size_t most, struct buffer *out)
{
    for (size_t at = 0; at < MIN(lines->count, most); at++)
        add_line(view, NULL, lines->items[at], out);
}

static void add_row(const struct view *view, size_t at, size_t columns, struct buffer *out)
{
    const struct row *row = &view->list->rows.items[at];
    AUTO_FREE char *who = cut_to_fit(row->who, columns / 4 + strlen("..."));
    AUTO_FREE char *start = format_text("%s %s %s: %s", at == view->selected ? ">" : " ",
                                        row->request ? "held  " : "denied", who, row->what);
    /* A long act leaves room for the reason, unless the window is narrow. */
    AUTO_FREE char *why = cut_to_fit(row->why, columns / 3);
    AUTO_FREE char *act =
        cut_to_fit(start, MAX(ACT_COLUMNS, columns - MIN(columns, strlen(why) + strlen(" ()"))));
    AUTO_FREE char *all = format_text("%s (%s)", act, why), *line = cut_to_fit(all, columns);
    const char *colour = severity_style(row->request ? SEVERITY_NOTICE : row->denial.severity);
    add_line(view, !view->colour ? NULL : at == view->selected ? STYLE_SELECTED : colour, line, out);
}

static void add_heading(const struct view *view, size_t columns, struct buffer *out)
{
    size_t held = 0;
    vector_foreach (row, &view->list->rows)
        held += row->request != 0;
    AUTO_FREE char *all = format_text("agentguard: %zu held, %zu denied in %s", held,
                                      view->list->rows.count - held, view->sandbox);
    AUTO_FREE char *line = cut_to_fit(all, columns);
    add_line(view, view->colour ? STYLE_BOLD : NULL, line, out);
}

bool view_draw(const struct view *view, struct buffer *out)
{
    /* The last column stays empty, since terminals differ on what follows it. */
    size_t columns = MIN(view->size.ws_col ?: USUAL_COLUMNS, COLUMNS_MAX) - 1;
    size_t height = MIN(view->size.ws_row ?: USUAL_ROWS, ROWS_MAX);
    bool is_wide_enough = columns >= 2 * LABEL_COLUMNS;
    columns = MAX(columns, 2 * LABEL_COLUMNS);
    AUTO_STRINGS strings details = describe_selected(view, columns), footer = make_footer(view, columns);
    /* What is left beside the heading, the footer and one row. Then rows and blank lines share the rest. */
    size_t room = height - MIN(height, footer.count + 2), spare = room - MIN(room, details.count);
    size_t gaps = spare >= 3 + 3 ? 1 : 0, count = view->list->rows.count;
    size_t shown = MIN(count, 1 + spare - 3 * gaps);
    size_t first = view->selected == NO_ROW || view->selected < shown ? 0 : view->selected + 1 - shown;
    const strings gap = {(char *[]){""}, gaps, 0};

    add_heading(view, columns, out);
    add_lines(view, &gap, 1, out);
    if (!count)
        add_line(view, NULL, "Nothing is held or denied.", out);
    for (size_t at = first; at < first + shown; at++)
        add_row(view, at, columns, out);
    add_lines(view, &gap, details.count, out);
    add_lines(view, &details, room, out);
    add_lines(view, &gap, 1, out);
    add_lines(view, &footer, SIZE_MAX, out);
    buffer_add_text(out, view->plain ? "" : CSI "J");
    return is_wide_enough && details.count <= room;
}

void view_draw_word(const struct view *view, struct buffer *out)
{
    buffer_format(out, "\r" WORD_PROMPT "%s \b", view->word);
}
