/* Runs the compiled rules on commands outside the kernel. The table is an array of `struct command_rule`. */
#pragma once

#include "command_rule.h"
#include "decision.h"
#include "lib/base/base.h"

/* The hash that the table knows a word by. */
uint64_t command_key(const char *word);
/* The table's entries for the programs that run another with no exec of their own. */
#define MULTICALL_PROGRAMS 7
struct command_rule multicall_rule(size_t which);

/*
 * What the rules on commands alone say, audit mode included. `program` is a real path. `mark` is the
 * note_rule of its state if that is FILE_GATED, else RULE_DEFAULT. `argv` ends with NULL.
 */
struct decision commands_decide(struct blob table, bool audit, const char *program, uint32_t mark,
                                char *const argv[]);

/*
 * The name that a multi-call program such as busybox acts under, or NULL. It lies among the arguments, each
 * of which ends with a NUL.
 */
const char *commands_applet(const char *program, struct blob arguments);
