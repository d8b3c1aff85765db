/* Rules on commands, and asking about an exec. */
#pragma once

#include "file/locate.h"

struct linux_binprm {
    struct file *file;
    unsigned long p; /* where the arguments start, in the new memory */
    int argc;
    const char *filename;
    const char *interp;
    char buf[256];
} KERNEL_TYPE;

struct launch {
    __u64 program; /* the linux_binprm */
    __u64 dentry;
    __u64 file_name; /* the keys of its rules, which pass_gate sets */
    __u64 marked;
    __u32 slot;
    __u32 generation;
    __u32 mark; /* the rule that the file automaton marks the program with, or RULE_DEFAULT */
    __u8 audit;
    __u8 must_ask; /* it is unexpected, and the policy asks about those */
};

/* Gives the hook's result. It reports each refusal but -ENOMEM. */
int pass_gate(struct launch *launch);
