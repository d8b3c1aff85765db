/* Answers the system calls that the seccomp filter holds up. */
#pragma once

#include "lib/base/base.h"

struct held_call {
    uint64_t id;
    pid_t thread;
    int number;
    uint64_t arguments[6];
};

/* What a handler returns, if not the call's own result: zero, or a negative errno. */
enum {
    CALL_GO_ON = 1, /* the kernel carries it out, and reads its arguments afresh */
    CALL_ANSWERED,  /* or will be, later */
};

/* Admits the command, and returns when the sandbox has ended. */
int syscall_server_run(void);

void call_finish(uint64_t id, int outcome);
void call_return(uint64_t id, int value);
/* False once the caller is gone, after which its pid may be another's. */
bool call_waits(uint64_t id);
/* Gives the caller a copy of `fd`, and returns its number there. If `finish`, that is the call's result. */
int call_give(const struct held_call *call, int fd, bool close_on_exec, bool finish);
