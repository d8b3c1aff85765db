/*
 * The namespace back end's side of include/decide_exec.h. The system call server judges each exec, with its
 * arguments, and confirms what the kernel then started. It cannot confirm under a debugger, so the file
 * server also judges each program that it opens.
 */
#pragma once

#include "fileserver/fuse/file_verdict.h"
#include "lib/compiled_policy/commands_query.h"

struct exec_file {
    char *path; /* on the host, or else only a name to show */
    char *shebang;
    struct place place;
    uint64_t key;   /* it changes when the file is written */
    uint64_t inode; /* with its device, as the sandbox sees them */
    struct decision decision;
};

/* A program with its interpreters, and the words that it is given. */
struct exec {
    pid_t thread;
    struct exec_file chain[EXEC_CHAIN_MAX];
    size_t length;
    struct buffer arguments; /* each ends with a NUL */
    char *path;              /* as an interpreter is given it */
};

#define AUTO_EXEC CLEANUP(exec_clear)
void exec_clear(struct exec *exec);

/* Under a secret key, so that the sandbox cannot make a second command with the digest of the first. */
uint64_t inode_digest(int fd);

/* Adds the file that the thread has opened. -EACCES if it is no program, though it is added even then. */
int exec_add_file(struct exec *exec, int fd);
/* Adds what the path means to the thread, and each interpreter of that. */
int exec_add_path(struct exec *exec, int folder, const char *path);
/* Sets each program's decision. */
void exec_decide_chain(struct exec *exec);
/* Whether it was sent. With a ticket, it is a question. */
bool exec_report(const struct exec *exec, const struct exec_file *program, uint64_t ticket);
/* For an exec that goes on. */
void exec_report_chain(const struct exec *exec);
/* The digest of the file and the words that the kernel will start, if nothing changes. */
uint64_t exec_expected_start(const struct exec *exec);

/* Each gives zero, or a negative errno once it has reported the refusal. */
int programs_judge_open(const struct subject *program);
int programs_judge_code(pid_t thread, int fd);
