#include "client/terminal/screen.h"

#include "lib/base/clock.h"

/* A pseudo-terminal gives no more at a time. Gathering several reads into one write halves the throughput. */
#define OUTPUT_BYTES 4096
#define FINISH_READS_MAX 256
#define NOTIFICATION_BYTES_MAX 240
/* Programs wait for a window's size to settle before they draw. */
#define REDRAW_MICROSECONDS 400000
#define REDRAW_MICROSECONDS_MAX 3000000

#define CANCEL_SEQUENCE "\030" STRING_END
#define PUSH_TITLE CSI "22;0t"
#define POP_TITLE CSI "23;0t"

static void write_buffer(const struct terminal *terminal, const struct buffer *out)
{
    terminal_write(terminal, out->data, out->length);
}

static void add_title(const struct screen *screen, struct buffer *out)
{
    buffer_format(out, OSC "2;%s\a", screen->title);
}

bool screen_pass_output(struct screen *screen)
{
    static char bytes[OUTPUT_BYTES];
    const struct terminal *terminal = screen->terminal;
    ssize_t length = read(terminal->master, bytes, sizeof bytes);
    if (length <= 0)
        return false;
    /* Noted first, so that whoever restores the terminal after a kill knows of every mode that was set. */
    modes_follow(&terminal->state->modes, &screen->output, bytes, length);
    terminal->state->in_sequence = screen->output.sequence.state != SEQUENCE_NONE;
    terminal->state->has_sequences = screen->output.has_sequences;
    terminal_write(terminal, bytes, length);
    if (screen->narrow_until)
        screen->narrow_until = MIN(screen->narrow_until, boot_microseconds() + REDRAW_MICROSECONDS);
    if (screen->title && screen->output.title.length && output_is_whole(&screen->output)) {
        AUTO_BUFFER struct buffer out = {0};
        screen->wanted_title = TAKE(screen->output.title, (struct sequence){0});
        add_title(screen, &out);
        write_buffer(terminal, &out);
    }
    return true;
}

void screen_pass_size(struct screen *screen)
{
    struct winsize size = terminal_size(screen->terminal);
    screen->narrow_until = 0;
    ioctl(screen->terminal->master, TIOCSWINSZ, &size);
}

/* Output that stops in the middle of a sequence would swallow ours. `resume` begins that one again. */
static void interrupt(struct screen *screen, struct buffer *out)
{
    const struct terminal_state *state = screen->terminal->state;
    if (state->shows_panel)
        return;
    for (int reads = 0; reads < FINISH_READS_MAX && !output_is_whole(&screen->output); reads++)
        screen_pass_output(screen);
    buffer_add_text(out, state->in_sequence ? CANCEL_SEQUENCE : "");
}

static void resume(const struct screen *screen, struct buffer *out)
{
    const struct terminal_state *state = screen->terminal->state;
    if (state->in_sequence && !state->shows_panel)
        buffer_add(out, screen->output.sequence.bytes, screen->output.sequence.length);
    write_buffer(screen->terminal, out);
}

static bool is_in_line_mode(const struct terminal *terminal)
{
    struct termios mode;
    return !terminal->state->modes.alternate_screen && tcgetattr(terminal->slave, &mode) == 0 &&
           mode.c_lflag & ICANON;
}

/* If the command has sent some to a dumb one, they may have worked. */
static bool takes_sequences(const struct terminal *terminal)
{
    return !terminal->dumb || terminal->state->has_sequences;
}

void screen_show_panel(struct screen *screen)
{
    const struct terminal *terminal = screen->terminal;
    AUTO_BUFFER struct buffer out = {0};
    interrupt(screen, &out);
    terminal->state->shows_panel = true;
    if (takes_sequences(terminal)) {
        /* One may have been begun in a spelling that is not followed here. */
        buffer_add_text(&out, CANCEL_SEQUENCE);
        modes_enter_panel(&terminal->state->modes, !terminal->plain, &out);
    }
    write_buffer(terminal, &out);
}

/* Many programs draw only what they think has changed, and only a new size makes them draw it all. */
static void ask_for_redraw(struct screen *screen)
{
    struct winsize size = terminal_size(screen->terminal);
    size.ws_col = size.ws_col > 1 ? size.ws_col - 1 : 2;
    ioctl(screen->terminal->master, TIOCSWINSZ, &size);
    screen->narrow_until = boot_microseconds() + REDRAW_MICROSECONDS_MAX;
}

static void add_panel_end(const struct terminal *terminal, struct buffer *out)
{
    if (takes_sequences(terminal))
        modes_leave_panel(&terminal->state->modes, !terminal->plain, out);
    else
        buffer_add_text(out, "\r\n");
    terminal->state->shows_panel = false;
}

void screen_hide_panel(struct screen *screen)
{
    const struct terminal *terminal = screen->terminal;
    AUTO_BUFFER struct buffer out = {0};
    add_panel_end(terminal, &out);
    resume(screen, &out);
    bool is_lost = terminal->plain ? !is_in_line_mode(terminal) : terminal->state->modes.alternate_screen;
    (is_lost ? ask_for_redraw : screen_pass_size)(screen);
}

void screen_notify(struct screen *screen, const char *message, bool quiet)
{
    AUTO_BUFFER struct buffer out = {0};
    interrupt(screen, &out);
    buffer_add_text(&out, "\a");
    if (!quiet && !screen->terminal->state->shows_panel && is_in_line_mode(screen->terminal))
        buffer_format(&out, "agentguard: %s\r\n", message);
    resume(screen, &out);
}

void screen_notify_desktop(struct screen *screen, const char *message)
{
    if (screen->terminal->plain)
        return;
    int length = (int)strnlen(message, NOTIFICATION_BYTES_MAX);
    while ((message[length] & 0xc0) == 0x80)
        length--;
    /* Most know the first kind. Some know both, and would show two. */
    bool knows_first = !getenv("VTE_VERSION") && !text_after(getenv("TERM") ?: "", "rxvt");
    AUTO_FREE char *notification = format_text(
        OSC "%s%.*s\a", knows_first ? "9;agentguard: " : "777;notify;agentguard;", length, message);
    AUTO_BUFFER struct buffer out = {0};
    interrupt(screen, &out);
    buffer_format(&out, getenv("TMUX") ? ESC "Ptmux;" ESC "%s" STRING_END : "%s", notification);
    resume(screen, &out);
}

void screen_set_title(struct screen *screen, const char *title)
{
    struct terminal_state *state = screen->terminal->state;
    if (screen->terminal->plain || !title == !screen->title)
        return;
    AUTO_BUFFER struct buffer out = {0};
    interrupt(screen, &out);
    screen->title = title;
    state->shows_title = title;
    if (screen->output.title.length)
        screen->wanted_title = TAKE(screen->output.title, (struct sequence){0});
    buffer_add_text(&out, title ? PUSH_TITLE : POP_TITLE);
    if (title)
        add_title(screen, &out);
    else
        buffer_add(&out, screen->wanted_title.bytes, screen->wanted_title.length);
    resume(screen, &out);
}

void screen_restore(const struct terminal *terminal)
{
    struct terminal_state *state = terminal->state;
    AUTO_BUFFER struct buffer out = {0};
    buffer_add_text(&out, TAKE(state->in_sequence, false) ? CANCEL_SEQUENCE : "");
    if (state->shows_panel)
        add_panel_end(terminal, &out);
    buffer_add_text(&out, TAKE(state->shows_title, false) ? POP_TITLE : "");
    modes_reset(&state->modes, &out);
    state->modes = (struct modes){0};
    write_buffer(terminal, &out);
    terminal_release(terminal);
}
