/*
 * Routine denials: a known program tries something of its own accord, and carries on without it. The entries
 * lie in the file automaton, under a root that no wall reads, as "/ENTRY/PART/TEXT".
 */
#pragma once

#include "lib/policy/policy.h"

/* An entry names a program that the sandbox could not have written by its last name. Others get a prefix. */
#define PROGRAM_EXPECTED "expected:"
#define PROGRAM_UNKNOWN "unknown:"
/* A copy of itself that the sandbox's oldest process of that program started. */
#define PROGRAM_RELAUNCHED "relaunched:"

/* Where a pattern of the rule lies under that root, or NULL for a rule of another kind. */
char *routine_place(const struct rule *rule, const char *pattern);
/* Whether one entry has the program, and a rule of this kind that covers the target. */
bool routine_covers(struct blob table, const char *program, enum rule_kind kind, const char *target);
