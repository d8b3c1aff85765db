/* Tells the user, on the terminal and on the desktop, of what cannot wait for the summary. */
#include <termios.h>

#include "client/run/run.h"
#include "lib/compiled_policy/gates.h"
#include "lib/vet/reach.h"

#define NOTIFY_SECONDS 120
#define MESSAGE_WORD "$MESSAGE"

/* The wrapper may be stopped, so only what the panel cannot do without is waited for. */
void notify_wrapper(const struct run *run, struct panel_output head, const char *text)
{
    struct iovec parts[] = {{&head, sizeof head}, {(char *)text, strnlen(text, PANEL_TEXT_MAX)}};
    bool waits = head.type == PANEL_DRAW || head.type == PANEL_DONE;
    sendmsg(run->panel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)},
            MSG_NOSIGNAL | (waits ? 0 : MSG_DONTWAIT));
}

/* A full-screen program has taken the terminal out of line mode, and gets the bell alone. */
void notify_terminal(const struct run *run, const char *message)
{
    if (run->terminal) {
        notify_wrapper(run, (struct panel_output){.type = PANEL_NOTICE}, message);
        return;
    }
    struct termios mode;
    bool terminal = tcgetattr(STDERR_FILENO, &mode) == 0;
    if (terminal)
        fputc('\a', stderr);
    if (!run->options->quiet && (!terminal || mode.c_lflag & ICANON))
        complain("%s", message);
}

/* notify-send reads escapes in the body, and the desktop reads markup. */
static char *desktop_text(const char *message)
{
    struct buffer text = {0};
    for (; *message; message++)
        buffer_format(&text, strchr("&<>\\", *message) ? "&#%d;" : "%c", *message);
    return text.data;
}

static void execute_notifier(const struct compiled_policy *compiled, const struct event *event, char *message)
{
    strings words = gates_values(&compiled->gates, ASKS_SECTION, "notify");
    bool chosen = words.count > 0;
    if (!chosen)
        words = split_words("notify-send --urgency=critical --app-name=agentguard agentguard " MESSAGE_WORD);
    vector_foreach (word, &words)
        if (!strcmp(*word, MESSAGE_WORD))
            *word = strcmp(basename(words.items[0]), "notify-send") ? message : desktop_text(message);
    vector_push(&words, NULL);

    struct error error;
    char *program;
    if (safe_command(compiled, words.items, getenv("PATH"), &program, &error) < 0) {
        if (chosen)
            complain("asks.notify: %s", error.text);
        return;
    }
    struct buffer line = {0};
    event_to_line(event, &line);
    int input = memfd_create("request", MFD_CLOEXEC);
    alarm(NOTIFY_SECONDS);
    if (pwrite(input, line.data, line.length, 0) >= 0 && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(STDOUT_FILENO, STDERR_FILENO) >= 0)
        execv(program, words.items);
}

void notify_held_call(struct run *run, const struct event *event)
{
    AUTO_BUFFER struct buffer message = {0};
    buffer_format(&message, "%s is waiting to ", event->sandbox);
    display_act(event, &message);
    buffer_format(&message, "; answer with%s%s%s: agentguard approve %s %lu (or reject)",
                  run->terminal ? " " : "", run->terminal ? run->panel_key : "", run->terminal ? ", or" : "",
                  event->sandbox, event->request);
    if (run->terminal)
        notify_wrapper(run, (struct panel_output){.type = PANEL_HELD}, message.data);
    else
        notify_terminal(run, message.data);
    if (outside_fork(run) != 0)
        return;
    struct compiled_policy compiled = {0};
    if (outside_prepare(run, &compiled, &(struct error){0}) == 0)
        execute_notifier(&compiled, event, message.data);
    _exit(EXIT_SUCCESS);
}
