/* Answers the system calls that the seccomp filter holds up. */
#pragma once

#include "fileserver/system.h"
#include "record.h"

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

/* call.c */

extern int call_listener;

void call_finish(uint64_t id, int outcome);
void call_return(uint64_t id, int value);
/* False once the caller is gone, after which its pid may be another's. */
bool call_waits(uint64_t id);
/* Gives the caller a copy of `fd`, and returns its number there. If `finish`, that is the call's result. */
int call_give(const struct held_call *call, int fd, bool close_on_exec, bool finish);
/* Reports a way out that no policy opens. Returns -EPERM. */
int call_refuse(const struct held_call *call, enum operation operation, enum severity severity,
                uint32_t number);

/* Writes the seccomp filter's instructions to a file. */
int filter_compile(int output);

typedef int call_handler(const struct held_call *call);
/* The first finds the right one of the others. */
call_handler filter_handle;
call_handler programs_judge_exec, programs_judge_mapping;
call_handler files_map_shared, files_watch;
call_handler signals_send_to_group, signals_adjust_group, signals_ask_for_input;
call_handler sockets_create, sockets_create_pair, sockets_connect;

/* Ticket zero says that whoever was asked is gone, so each held exec is asked about again. */
void programs_answer(uint64_t ticket, bool allow);
/* Call it before any thread is started. The descriptor is readable when `exec_trace_collect` has work. */
int exec_trace_open(void);
void exec_trace_collect(void);

/* `target` is an O_PATH descriptor of a socket on the host. */
int socket_connect_to(int socket, int target);
/* Connects the caller's socket to `target`, which it takes over, and answers the call. */
void socket_proxy_open(const struct held_call *call, int target);
