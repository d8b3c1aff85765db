/* What the hooks on starting a program share. */
#pragma once

#include "decide_exec.h"
#include "file/file.h"
#include "shared/syscall.h"

struct linux_binprm {
    struct file *file;
    unsigned long p; /* where the arguments start, in the new memory */
    int argc;
    const char *filename;
    const char *interp;
    char buf[256];
} KERNEL_TYPE;

/* One program of an exec: the file that was named, or its interpreter. */
struct exec_step {
    __u64 program; /* the linux_binprm */
    __u64 dentry;
    __u64 words; /* the command as it was judged, in BPF memory; zero if it was not copied */
    __u32 words_size;
    __u32 slot;
    __u32 generation;
    __u32 mark; /* the rule that the file automaton marks the program with, or RULE_DEFAULT */
    struct program_facts facts;
    struct decision decision;
};

/*
 * Takes the rules on commands into the decision, and gets an answer if it asks for one. If the result is not
 * zero, it is the hook's, and there is nothing to report.
 */
int apply_command_rules(struct exec_step *exec);
/* Reports the decision. Zero unless the report was lost. */
int report_exec(const struct exec_step *exec, enum operation operation);
