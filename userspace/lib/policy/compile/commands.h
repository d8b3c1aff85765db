/* Compiles a policy's rules on commands to the table that the kernel uses, and answers questions from it. */
#pragma once

#include "lib/policy/policy.h"
#include "record.h"

/* The table is an array of `struct command_rule`. Resolves programs, so call it as the user. */
int commands_compile(const struct policy *policy, struct blob *table, struct error *error);

struct command_decision {
    enum verdict verdict; /* allow, flag, ask or deny; audit mode is the caller's to apply */
    uint32_t rule;        /* an index into the policy's rules, or RULE_DEFAULT */
    bool firm;
};

/*
 * `program` is a real path. `mark` is the note_rule of its state if that is FILE_GATED, else RULE_DEFAULT.
 * `argv` ends with NULL.
 */
struct command_decision commands_decide(struct blob table, const char *program, uint32_t mark,
                                        char *const argv[]);

/*
 * The name that a multi-call program such as busybox acts under, or NULL. It lies among the arguments, each
 * of which ends with a NUL.
 */
const char *commands_applet(const char *program, struct blob arguments);
