/* The client's child processes. */
#pragma once

#include "lib/base/base.h"

enum {
    PIPE_INPUT = 1 << STDIN_FILENO,
    PIPE_OUTPUT = 1 << STDOUT_FILENO,
    PIPE_ERRORS = 1 << STDERR_FILENO
};

struct child {
    pid_t pid;
    int pipes[3]; /* the parent's ends, by the child's descriptor; -1 where there is none */
};

/* Like fork. The standard descriptors that `piped` names lead to the parent. */
pid_t child_fork(struct child *child, unsigned piped);
/* Waits, and returns the status as a shell would give it, or -1 if there is no such child. */
int child_status(pid_t pid);
/* The same, once it has closed the child's input. */
int child_wait(struct child *child);
/* Runs a program to its end, and keeps what it printed. Returns its status. */
int child_capture(const char *program, const char *const argv[], struct buffer *output,
                  struct buffer *errors);
