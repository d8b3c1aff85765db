/*
 * The leader of the pseudo-terminal's session, which stands between the wrapper and the command as a shell
 * would. With no parent in its session, the command could not be stopped by Ctrl-Z.
 */
#include "client/run/run.h"

int session_begin(struct run *run, const descriptor_list *inherited, struct error *error)
{
    struct terminal *terminal = run->terminal;
    if (setsid() < 0 || ioctl(terminal->slave, TIOCSCTTY, 0) < 0)
        return fail_system(error, errno, "cannot give the command a terminal");
    close_descriptor(&terminal->master);
    close_descriptor(&run->started.descriptor);
    terminal->outer = fcntl(terminal->outer, F_DUPFD_CLOEXEC, STANDARD_STREAMS);
    vector_foreach (fd, inherited)
        terminal_replace(terminal, *fd);
    close_descriptor(&terminal->outer);
    return 0;
}

int session_enter_foreground(const struct terminal *terminal, struct error *error)
{
    if (setpgid(0, 0) < 0 || tcsetpgrp(terminal->slave, getpid()) < 0)
        return fail_system(error, errno, "cannot give the command a terminal");
    return 0;
}

void session_stop(const struct terminal *terminal, int number)
{
    terminal->state->stop_signal = number;
    raise(SIGSTOP);
}

/* A shell sends these to a whole process group, which the wrapper's no longer includes. */
static bool is_for_job(int number)
{
    return number == SIGCONT || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU ||
           number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

void session_signal(const struct run *run, int number)
{
    /* The command may be a shell with jobs of its own. */
    static pid_t foreground;
    const struct terminal *terminal = run->terminal;
    if (number == SIGCONT && !terminal->state->taken && !foreground) {
        foreground = tcgetpgrp(terminal->slave);
        tcsetpgrp(terminal->slave, getpgrp());
    } else if (number == SIGCONT && terminal->state->taken && foreground) {
        if (tcsetpgrp(terminal->slave, TAKE(foreground, 0)) < 0)
            tcsetpgrp(terminal->slave, getpgid(run->command));
    }
    pid_t group = is_for_job(number) ? getpgid(run->command) : -1;
    kill(group > 1 && group != getpgrp() ? -group : run->command, number);
}
