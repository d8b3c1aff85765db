/*
 * Which programs may run. The system call server judges each exec, with its arguments, and confirms what the
 * kernel then started. It cannot confirm under a debugger, so the file server also judges each program that
 * it opens.
 */
#pragma once

#include "fileserver/calls/syscall_server.h"
#include "fileserver/fuse/file_verdict.h"
#include "fileserver/report.h"

struct ruling {
    enum verdict verdict;
    enum severity severity;
    uint32_t rule;
};

/* A program is flagged once, and again when it has been written anew. */
uint64_t program_key(const struct statx *status);
/* For a program that the policy does not expect where it lies. */
struct ruling program_unexpected(const struct place *place);

int programs_judge_open(const struct subject *program);
int programs_judge_exec(const struct held_call *call);
/* Whether the program that a process has just become may run. `expected` is the digest of what was judged. */
bool programs_confirm_exec(pid_t process, uint64_t expected);
int programs_judge_mapping(const struct held_call *call);
/* Ticket zero says that whoever was asked is gone, so each held call is asked about again. */
void programs_answer(uint64_t ticket, bool allow);
