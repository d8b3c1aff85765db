#include "client/terminal/terminal.h"

#define LINE_BYTES_MAX 4096

/* Whatever name it was opened by, /dev/tty included. */
static bool is_same_terminal(int fd, int other)
{
    unsigned first, second;
    return isatty(fd) && ioctl(fd, TIOCGDEV, &first) == 0 && ioctl(other, TIOCGDEV, &second) == 0 &&
           first == second;
}

/* A pager or a password prompt elsewhere in a pipeline would lose its keys to the relay. */
static bool is_in_pipeline(void)
{
    struct stat status;
    for (int fd = 0; fd < STANDARD_STREAMS; fd++)
        if (fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
            return true;
    return false;
}

static int find_outer(void)
{
    for (int fd = 0; fd < STANDARD_STREAMS && isatty(STDIN_FILENO); fd++)
        if (is_same_terminal(fd, STDIN_FILENO) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR)
            return fd;
    return -1;
}

static bool is_named(const char *pattern)
{
    return fnmatch(pattern, getenv("TERM") ?: "", FNM_EXTMATCH) == 0;
}

static void name_in_request(const struct terminal *terminal, struct policy_request *request)
{
    for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
        struct stream *stream = &request->streams[fd];
        if (!is_same_terminal(fd, terminal->outer))
            continue;
        AUTO_FREE char *outer = TAKE(stream->path, realpath(DESCRIPTOR_PATH(terminal->slave), NULL));
        if (outer && strcmp(outer, "/dev/tty") != 0 && !request->outer_terminal)
            request->outer_terminal = TAKE(outer, NULL);
    }
}

struct terminal *terminal_open(struct policy_request *request)
{
    struct terminal found = {.outer = find_outer(), .dumb = is_named("@(|dumb|unknown)")};
    /* GNU screen has its alternate screen off, unless it is told otherwise. */
    found.plain = found.dumb || is_named("@(linux*|vt[0-9]*)") || getenv("STY");
    found.controls = tcgetpgrp(found.outer) >= 0;
    struct termios usual;
    if (found.outer < 0 || is_in_pipeline() || !terminal_is_foreground(&found) ||
        tcgetattr(found.outer, &usual) < 0)
        return NULL;
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int master = posix_openpt(flags | O_NONBLOCK);
    AUTO_CLOSE int slave = unlockpt(master) < 0 ? -1 : ioctl(master, TIOCGPTPEER, flags);
    struct winsize size = terminal_size(&found);
    if (slave < 0 || fchown(slave, geteuid() ?: request->uid, -1) < 0 ||
        tcsetattr(slave, TCSANOW, &usual) < 0 || ioctl(slave, TIOCSWINSZ, &size) < 0)
        return NULL;
    found.state = mmap(NULL, sizeof *found.state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (found.state == MAP_FAILED)
        return NULL;
    found.master = TAKE(master, -1);
    found.slave = TAKE(slave, -1);
    name_in_request(&found, request);
    return memcpy(allocate(1, sizeof found), &found, sizeof found);
}

void terminal_replace(const struct terminal *terminal, int fd)
{
    if (is_same_terminal(fd, terminal->outer))
        dup2(terminal->slave, fd);
}

bool terminal_is_foreground(const struct terminal *terminal)
{
    return !terminal->controls || tcgetpgrp(terminal->outer) == getpgrp();
}

/* Raw mode would turn an end of input into a NUL, and the lines have been echoed once already. */
void terminal_pass_typed_lines(const struct terminal *terminal)
{
    struct termios usual;
    if (tcgetattr(terminal->outer, &usual) < 0 || !(usual.c_lflag & ICANON))
        return;
    AUTO_BUFFER struct buffer typed = {0};
    struct pollfd input = {terminal->outer, POLLIN, 0};
    while (typed.length < LINE_BYTES_MAX && poll(&input, 1, 0) == 1 && input.revents == POLLIN) {
        ssize_t length = read(input.fd, buffer_room(&typed, LINE_BYTES_MAX), LINE_BYTES_MAX);
        if (length < 0)
            break;
        buffer_cut(&typed, typed.length + length);
        if (!length || typed.data[typed.length - 1] != '\n')
            buffer_add(&typed, &usual.c_cc[VEOF], 1);
    }
    if (!typed.length)
        return;
    struct termios silent = usual;
    silent.c_lflag &= ~(tcflag_t)ECHO;
    tcsetattr(terminal->slave, TCSANOW, &silent);
    write_whole(terminal->master, typed.data, typed.length);
    /* This has the kernel take them in now. */
    poll(&(struct pollfd){terminal->slave, POLLIN, 0}, 1, 0);
    tcsetattr(terminal->slave, TCSANOW, &usual);
}

/* A shell sets its own modes when a job stops or is killed, and those must stay. */
static bool is_still_raw(const struct terminal *terminal, struct termios *now)
{
    const struct termios *raw = &terminal->state->raw;
    return tcgetattr(terminal->outer, now) == 0 && terminal->state->taken && now->c_lflag == raw->c_lflag &&
           now->c_oflag == raw->c_oflag;
}

void terminal_take(const struct terminal *terminal)
{
    struct terminal_state *state = terminal->state;
    struct termios now = state->usual;
    if (is_still_raw(terminal, &now))
        return;
    state->raw = state->usual = now;
    cfmakeraw(&state->raw);
    state->raw.c_cflag = now.c_cflag;
    state->taken = true;
    tcsetattr(terminal->outer, TCSANOW, &state->raw);
}

void terminal_release(const struct terminal *terminal)
{
    if (is_still_raw(terminal, &(struct termios){0}))
        tcsetattr(terminal->outer, TCSANOW, &terminal->state->usual);
    terminal->state->taken = false;
}

struct winsize terminal_size(const struct terminal *terminal)
{
    struct winsize size = {0};
    ioctl(terminal->outer, TIOCGWINSZ, &size);
    return size;
}

/* Another program may have left the descriptor non-blocking. */
void terminal_write(const struct terminal *terminal, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(terminal->outer, bytes, length);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return;
        if (written < 0)
            poll(&(struct pollfd){terminal->outer, POLLOUT, 0}, 1, -1);
        bytes += MAX(written, 0);
        length -= MAX(written, 0);
    }
}
