/* What include/decide_exec.h needs, outside the kernel. The table is an array of `struct command_rule`. */
#pragma once

#include "command_rule.h"
#include "lib/compiled_policy/compiled_policy.h"

/* The hash that the table knows a word by. */
uint64_t command_key(const char *word);
/* The table's entries for the programs that run another with no exec of their own. */
#define MULTICALL_PROGRAMS 7
struct command_rule multicall_rule(size_t which);

/*
 * What the rules on commands alone say, audit mode included. `program` is a real path. `mark` is from
 * command_mark_of. `argv` ends with NULL.
 */
struct decision commands_decide(struct blob table, bool audit, const char *program, uint32_t mark,
                                char *const argv[]);

struct program_facts program_facts_of(struct blob files, const struct file_state *state, bool owned,
                                      const char *path);
/* For a script's interpreter, `argv` is NULL, so it matches only a rule on the whole program. */
struct decision program_decide(const struct compiled_policy *compiled, const struct file_state *state,
                               bool owned, const char *path, char *const argv[]);

/* A script's interpreter may be a script. The kernel goes no deeper. */
#define EXEC_CHAIN_MAX 6
/* A script's first line from its interpreter on, or NULL. */
char *read_shebang(const char *path);
/* NULL if there is no line, or it is empty. */
char *interpreter_of(const char *shebang);

/*
 * The name that a multi-call program such as busybox acts under, or NULL. It lies among the arguments, each
 * of which ends with a NUL.
 */
const char *commands_applet(const char *program, struct blob arguments);
