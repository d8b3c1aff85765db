#include "client/child.h"

#define CAPTURE_MAX (1 << 20)

pid_t child_fork(struct child *child, unsigned piped)
{
    int ends[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    bool ready = true;
    for (int fd = 0; fd < 3 && ready; fd++)
        ready = !(piped & 1U << fd) || pipe2(ends[fd], O_CLOEXEC) == 0;
    fflush(stdout);
    child->pid = ready ? fork() : -1;
    for (int fd = 0; fd < 3; fd++) {
        AUTO_CLOSE int ours = ends[fd][fd == STDIN_FILENO], theirs = ends[fd][fd != STDIN_FILENO];
        if (child->pid == 0 && theirs >= 0 && dup2(theirs, fd) < 0)
            _exit(EXIT_FAILURE);
        child->pipes[fd] = child->pid > 0 ? TAKE(ours, -1) : -1;
    }
    return child->pid;
}

int child_status(pid_t pid)
{
    int status;
    if (pid <= 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return -1;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int child_wait(struct child *child)
{
    close_descriptor(&child->pipes[STDIN_FILENO]);
    return child_status(TAKE(child->pid, -1));
}

/* Into files, since whatever the program leaves running would keep a pipe open. */
int child_capture(const char *program, const char *const argv[], struct buffer *output, struct buffer *errors)
{
    AUTO_CLOSE int out = memfd_create("output", MFD_CLOEXEC), err = memfd_create("errors", MFD_CLOEXEC);
    struct child child;
    signal(SIGCHLD, SIG_DFL);
    if (child_fork(&child, 0) == 0) {
        if (dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0)
            execvp(program, (char **)argv);
        perror(argv[0]);
        _exit(EXIT_FAILURE);
    }
    int status = child_wait(&child);
    read_regular_file(DESCRIPTOR_PATH(out), CAPTURE_MAX, output);
    read_regular_file(DESCRIPTOR_PATH(err), CAPTURE_MAX, errors);
    buffer_add(output, "", 0);
    buffer_add(errors, "", 0);
    return status;
}
