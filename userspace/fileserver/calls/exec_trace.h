/*
 * The kernel reads an exec's path and arguments again after the system call server has, and they may have
 * changed. So the system call server traces the thread for the rest of the call, and sees the program before
 * its first instruction.
 */
#pragma once

#include "fileserver/calls/syscall_server.h"

/* Call it before any thread is started. The descriptor is readable when `exec_trace_collect` has work. */
int exec_trace_open(void);
void exec_trace_collect(void);

/*
 * True if the call must wait for another thread of its process, after which it is judged afresh. Tracing both
 * could leave the system call server and the kernel waiting for each other.
 */
bool exec_trace_defers(const struct held_call *call, pid_t process);
/*
 * Lets the call go on, and gives `expected` to `programs_confirm_exec` if it succeeds. False, with the call
 * unanswered, if the thread cannot be traced.
 */
bool exec_trace_start(const struct held_call *call, pid_t process, uint64_t expected);
