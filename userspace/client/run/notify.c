#include "client/run/notify.h"

#include <termios.h>

#include "client/commands.h"
#include "client/connection.h"
#include "client/run/secret_command.h"
#include "lib/compiled_policy/gates.h"
#include "lib/events/event.h"
#include "lib/vet/reach.h"

#define CHILDREN_MAX 32
#define NOTIFY_SECONDS 120
#define MESSAGE_WORD "$MESSAGE"

static char *message_for(const struct event *event)
{
    struct buffer text = {0};
    buffer_format(&text, "%s is waiting to ", event->sandbox);
    display_act(event, &text);
    buffer_format(&text, "; answer with: agentguard approve %s %lu (or reject)", event->sandbox,
                  event->request);
    return text.data;
}

/* A full-screen program has taken the terminal out of line mode, and gets the bell alone. */
void notify_terminal(const struct attendant *attendant, const char *message)
{
    struct termios mode;
    bool terminal = tcgetattr(STDERR_FILENO, &mode) == 0;
    if (terminal)
        fputc('\a', stderr);
    if (!attendant->options->quiet && (!terminal || mode.c_lflag & ICANON))
        complain("%s", message);
}

/* notify-send reads escapes in the body, and the desktop reads markup. */
static char *desktop_text(const char *message)
{
    struct buffer text = {0};
    for (; *message; message++) {
        if (strchr("&<>\\", *message))
            buffer_format(&text, "&#%d;", *message);
        else
            buffer_add(&text, message, 1);
    }
    return text.data;
}

static void notify(const struct compiled_policy *compiled, const struct event *event)
{
    strings words = gates_values(&compiled->gates, ASKS_SECTION, "notify");
    bool chosen = words.count > 0;
    if (!chosen)
        words = split_words("notify-send --urgency=critical --app-name=agentguard agentguard " MESSAGE_WORD);
    char *message = message_for(event);
    vector_foreach (word, &words)
        if (!strcmp(*word, MESSAGE_WORD))
            *word = strcmp(basename(words.items[0]), "notify-send") ? message : desktop_text(message);
    vector_push(&words, NULL);

    struct buffer line = {0};
    event_to_line(event, &line);
    int input = memfd_create("request", MFD_CLOEXEC);
    struct error error;
    char *program;
    if (safe_command(compiled, words.items, getenv("PATH"), &program, &error) < 0) {
        if (chosen)
            complain("asks.notify: %s", error.text);
        return;
    }
    if (pwrite(input, line.data, line.length, 0) < 0 || dup2(input, STDIN_FILENO) < 0 ||
        dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        return;
    alarm(NOTIFY_SECONDS);
    execv(program, words.items);
}

/* A list, because so many variables make a program load code, and any of them might name the workspace. */
static bool may_pass(const struct compiled_policy *compiled, const char *variable)
{
    static const char *const names[] = {
        "HOME",
        "USER",
        "LOGNAME",
        "LANG",
        "LANGUAGE",
        "LC_*",
        "TZ",
        "TERM",
        "DISPLAY",
        "WAYLAND_DISPLAY",
        "XAUTHORITY",
        "DBUS_SESSION_BUS_ADDRESS",
        "XDG_RUNTIME_DIR",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "GNUPGHOME",
        "PASSWORD_STORE_DIR",
        "OP_*",
        "BW_SESSION",
        "VAULT_*",
        "AWS_PROFILE",
        "AWS_REGION",
        "HTTPS_PROXY",
        "https_proxy",
        "NO_PROXY",
        "no_proxy",
    };
    AUTO_FREE char *name = copy_text(variable);
    char *value = name;
    strsep(&value, "=");
    for (size_t i = 0; value && i < COUNT_OF(names); i++)
        if (fnmatch(names[i], name, 0) == 0)
            return value[0] != '/' || !sandbox_can_change(compiled, value);
    return false;
}

/* Takes the user's own variables, and leaves behind all that the sandbox could steer a program by. */
static int step_outside(const struct attendant *attendant, struct compiled_policy *compiled,
                        struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int null = open("/dev/null", O_RDWR);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        close_range(STDERR_FILENO + 1, ~0U, 0) < 0 || chdir("/") < 0)
        return fail(error, EIO, "cannot start a helper");
    TRY(client_policy(attendant->id, compiled, error));
    clearenv();
    vector_foreach (variable, &attendant->options->request.environment)
        if (may_pass(compiled, *variable))
            putenv(*variable);
    setenv("PATH", safe_search_path(compiled, request_variable(&attendant->options->request, "PATH")), true);
    /* sudo drops this, and with it the way to the user's desktop and keyring. */
    AUTO_FREE char *runtime = format_text("/run/user/%u", getuid());
    if (access(runtime, W_OK) == 0)
        setenv("XDG_RUNTIME_DIR", runtime, false);
    return 0;
}

/* The child ends after this, so it frees nothing. */
static void work(const struct attendant *attendant, const struct event *event)
{
    static struct compiled_policy compiled;
    struct error error;
    int result = step_outside(attendant, &compiled, &error);
    if (result == 0 && event->verdict == VERDICT_ASK)
        notify(&compiled, event);
    else if (result < 0)
        secret_command_decline(attendant->socket, attendant->id, event->request, error.text);
    else
        secret_command_run(attendant->socket, attendant->id, event->request, &compiled);
}

void attend(struct attendant *attendant, const struct event *event)
{
    bool secret_request = event->verdict == VERDICT_ALLOW && !strcmp(event->op, SECRET_OPERATION);
    if (!secret_request && event->verdict != VERDICT_ASK)
        return;
    AUTO_FREE char *message = secret_request ? NULL : message_for(event);
    if (message)
        notify_terminal(attendant, message);
    while (attendant->children && waitpid(-1, NULL, WNOHANG) > 0)
        attendant->children--;
    pid_t child = attendant->children < CHILDREN_MAX ? fork() : -1;
    if (child == 0) {
        work(attendant, event);
        _exit(EXIT_SUCCESS);
    }
    attendant->children += child > 0;
    if (child < 0 && secret_request)
        secret_command_decline(attendant->socket, attendant->id, event->request,
                               "too many commands have a secret");
}
