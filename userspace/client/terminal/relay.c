#include "client/terminal/relay.h"

#include <sys/signalfd.h>

#include "client/panel/messages.h"
#include "client/terminal/keys.h"
#include "client/terminal/screen.h"
#include "lib/base/clock.h"
#include "lib/base/process.h"

#define INPUT_BYTES 4096
#define UNSENT_BYTES_MAX (1 << 20)
/* What is left when the command has ended or stopped, even if its children write on. */
#define LAST_READS_MAX 1024
/* Keys wait for no more than this many. */
#define READS_PER_POLL_MAX 16
/* Keys are ignored for this long after a list appears, so that none was meant for something else. */
#define SETTLE_MICROSECONDS 500000
/* Nobody types faster. */
#define TYPING_MICROSECONDS 20000
/* A shell brings a running job to the foreground with no signal. */
#define BACKGROUND_MILLISECONDS 200

struct relay {
    struct relay_spec spec;
    struct terminal_state *state;
    struct screen screen;
    struct key_reader keys;
    struct buffer unsent; /* input for the command */
    uint64_t last_text;
    uint64_t settled; /* when keys begin to count in the panel */
    unsigned list;    /* that the panel shows, or zero */
    int typed_signal;
    bool terminal_gone;
    bool ended;
    int wait_status;
};

static void tell_panel(struct relay *relay, struct panel_input input)
{
    input.size = terminal_size(relay->spec.terminal);
    input.list = relay->list;
    send(relay->spec.panel, &input, sizeof input, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void open_panel(struct relay *relay)
{
    relay->list = 0;
    tell_panel(relay, (struct panel_input){.type = PANEL_OPEN});
    screen_show_panel(&relay->screen);
    relay->settled = boot_microseconds() + SETTLE_MICROSECONDS;
}

static void close_panel(struct relay *relay)
{
    if (!relay->state->shows_panel)
        return;
    tell_panel(relay, (struct panel_input){.type = PANEL_CLOSE});
    screen_hide_panel(&relay->screen);
}

static void read_panel(struct relay *relay)
{
    static struct {
        struct panel_output head;
        char text[PANEL_TEXT_MAX + 1];
    } message;
    ssize_t length = recv(relay->spec.panel, &message, sizeof message.head + PANEL_TEXT_MAX, 0);
    if (length < (ssize_t)sizeof message.head) {
        close_panel(relay);
        close_descriptor(&relay->spec.panel);
        return;
    }
    message.text[length - sizeof message.head] = '\0';
    enum panel_output_type type = message.head.type;
    if (type == PANEL_DRAW && relay->state->shows_panel) {
        terminal_write(relay->spec.terminal, message.text, strlen(message.text));
        if (TAKE(relay->list, message.head.list) != message.head.list)
            relay->settled = boot_microseconds() + SETTLE_MICROSECONDS;
    }
    if (type == PANEL_DONE)
        close_panel(relay);
    if (type == PANEL_HELD || type == PANEL_NONE_HELD)
        screen_set_title(&relay->screen, type == PANEL_HELD ? relay->spec.title : NULL);
    if (type == PANEL_HELD)
        screen_notify_desktop(&relay->screen, message.text);
    if (type == PANEL_HELD || type == PANEL_NOTICE)
        screen_notify(&relay->screen, message.text, relay->spec.quiet);
}

/* The kernel tells the session's leader, and the command's reads and writes fail. */
static void hang_up(struct relay *relay)
{
    close_panel(relay);
    close_descriptor(&relay->spec.terminal->master);
}

/* A job in the background outlives its terminal, unless its shell ends it. */
static void lose_terminal(struct relay *relay)
{
    relay->terminal_gone = true;
    if (relay->state->taken)
        hang_up(relay);
}

/* The leader reads the state when it is told to go on, and lets the command have the terminal or not. */
static void go_on(struct relay *relay)
{
    const struct terminal *terminal = relay->spec.terminal;
    if (terminal_is_foreground(terminal)) {
        terminal_take(terminal);
    } else {
        close_panel(relay);
        terminal_release(terminal);
    }
    if (!relay->state->shows_panel)
        screen_pass_size(&relay->screen);
    kill(relay->spec.leader, SIGCONT);
}

static void note_signal_key(struct relay *relay, int key)
{
    struct termios mode;
    if (tcgetattr(relay->spec.terminal->slave, &mode) == 0 &&
        (key == mode.c_cc[VINTR] || key == mode.c_cc[VQUIT]))
        relay->typed_signal = key == mode.c_cc[VINTR] ? SIGINT : SIGQUIT;
}

static void take_key(struct relay *relay, int key, const char *bytes, size_t length, bool typed)
{
    if (!relay->state->shows_panel && key == relay->spec.key && relay->spec.panel >= 0) {
        open_panel(relay);
    } else if (!relay->state->shows_panel || key == relay->spec.key) {
        close_panel(relay);
        buffer_add(&relay->unsent, bytes, length);
        if (length == 1 && key && key < ' ')
            note_signal_key(relay, key);
    } else if (key == KEY_REPLY) {
        /* The command asked before the panel opened, and may wait for it. */
        buffer_add(&relay->unsent, relay->keys.sequence.bytes, relay->keys.sequence.length);
    } else if (key && relay->keys.last_input >= relay->settled) {
        if (key == KEY_ESCAPE || key == CONTROL_KEY('c'))
            close_panel(relay);
        else
            tell_panel(relay, (struct panel_input){.type = PANEL_KEY, .key = key, .typed = typed});
    }
}

static void send_input(struct relay *relay)
{
    ssize_t sent = relay->unsent.length
                       ? write(relay->spec.terminal->master, relay->unsent.data, relay->unsent.length)
                       : 0;
    if (sent > 0)
        buffer_drop(&relay->unsent, sent);
}

static void read_input(struct relay *relay)
{
    char bytes[INPUT_BYTES];
    ssize_t length = read(relay->spec.terminal->outer, bytes, sizeof bytes);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length <= 0) {
        (length < 0 && tcgetpgrp(relay->spec.terminal->outer) > 0 ? go_on : lose_terminal)(relay);
        return;
    }
    uint64_t now = boot_microseconds();
    key_reader_begin(&relay->keys, now);
    for (size_t at = 0, used; at < (size_t)length; at += used) {
        int key;
        used = key_reader_next(&relay->keys, bytes + at, length - at, &key);
        bool is_last = at + used == (size_t)length || bytes[at + used] == *ESC;
        bool typed =
            !key_is_text(key) || (now - TAKE(relay->last_text, now) > TYPING_MICROSECONDS && is_last);
        take_key(relay, key, bytes + at, used, typed);
    }
    send_input(relay);
}

static void pass_output(struct relay *relay, int reads)
{
    while (reads-- && screen_pass_output(&relay->screen))
        ;
}

static void pass_last_output(struct relay *relay)
{
    close_panel(relay);
    pass_output(relay, LAST_READS_MAX);
}

static void stop_with_command(struct relay *relay)
{
    const struct terminal *terminal = relay->spec.terminal;
    int number = TAKE(relay->state->stop_signal, 0);
    bool wants_terminal = number == SIGTTIN || number == SIGTTOU;
    if (!number || (wants_terminal && !relay->state->taken && terminal_is_foreground(terminal))) {
        go_on(relay);
        return;
    }
    pass_last_output(relay);
    terminal_release(terminal);
    /* The terminal would have stopped the whole job. */
    process_take_default_action(number == SIGSTOP || !terminal->controls ? getpid() : 0, number);
    sigset_t continued;
    sigemptyset(&continued);
    sigaddset(&continued, SIGCONT);
    /* The kernel stops no job that has lost its shell, and fails its reads instead. */
    if (sigtimedwait(&continued, NULL, &(struct timespec){0}) < 0 && !terminal_is_foreground(terminal))
        hang_up(relay);
    go_on(relay);
}

static void read_signal(struct relay *relay, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGCHLD) {
        if (waitpid(relay->spec.leader, &relay->wait_status, WNOHANG | WUNTRACED) <= 0)
            return;
        relay->ended = !WIFSTOPPED(relay->wait_status);
        (relay->ended ? pass_last_output : stop_with_command)(relay);
    } else if (info.ssi_signo == SIGCONT) {
        go_on(relay);
    } else if (info.ssi_signo != SIGWINCH) {
        kill(relay->spec.leader, (int)info.ssi_signo);
    } else if (relay->state->shows_panel) {
        tell_panel(relay, (struct panel_input){.type = PANEL_RESIZE});
    } else {
        screen_pass_size(&relay->screen);
    }
}

static int milliseconds_to_wait(const struct relay *relay)
{
    if (!relay->state->taken && !relay->terminal_gone)
        return BACKGROUND_MILLISECONDS;
    uint64_t until = relay->state->shows_panel ? 0 : relay->screen.narrow_until;
    return until ? (int)((until - MIN(until, boot_microseconds())) / 1000) + 1 : -1;
}

static void step(struct relay *relay, int signals)
{
    const struct terminal *terminal = relay->spec.terminal;
    bool reads = relay->state->taken && relay->unsent.length < UNSENT_BYTES_MAX;
    short wanted = (short)((relay->state->shows_panel ? 0 : POLLIN) | (relay->unsent.length ? POLLOUT : 0));
    struct pollfd watched[] = {{relay->terminal_gone ? -1 : terminal->outer, reads ? POLLIN : 0, 0},
                               {terminal->master, wanted, 0},
                               {relay->spec.panel, POLLIN, 0},
                               {signals, POLLIN, 0}};
    poll(watched, COUNT_OF(watched), milliseconds_to_wait(relay));
    if (watched[0].revents)
        (reads ? read_input : lose_terminal)(relay);
    if (watched[1].revents & POLLOUT)
        send_input(relay);
    if (watched[1].revents & POLLIN && !relay->state->shows_panel)
        pass_output(relay, READS_PER_POLL_MAX);
    if (watched[2].revents)
        read_panel(relay);
    if (!relay->state->taken && terminal_is_foreground(terminal))
        go_on(relay);
    if (relay->screen.narrow_until && !relay->state->shows_panel &&
        boot_microseconds() >= relay->screen.narrow_until)
        screen_pass_size(&relay->screen);
    if (watched[3].revents)
        read_signal(relay, signals);
}

int relay_run(const struct relay_spec *spec)
{
    struct relay relay = {.spec = *spec, .state = spec->terminal->state, .screen.terminal = spec->terminal};
    sigset_t all;
    sigfillset(&all);
    AUTO_CLOSE int signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 && kill(spec->leader, SIGKILL) == 0)
        waitpid(spec->leader, &relay.wait_status, 0);
    screen_pass_size(&relay.screen);
    while (signals >= 0 && !relay.ended)
        step(&relay, signals);
    screen_set_title(&relay.screen, NULL);
    screen_restore(spec->terminal);
    /* A script that runs the command would have had the signal of that key too, and would end with it. */
    if (spec->terminal->controls && WIFSIGNALED(relay.wait_status) &&
        WTERMSIG(relay.wait_status) == relay.typed_signal)
        kill(0, relay.typed_signal);
    close_descriptor(&relay.spec.panel);
    buffer_free(&relay.unsent);
    return relay.wait_status;
}
