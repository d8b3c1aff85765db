/*
 * Routine denials: a known program tries something of its own accord, and carries on without it. The entries
 * lie in the file automaton, under a root that no wall reads, as "/ENTRY/PART/TEXT".
 */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"

/* An entry names a program that the sandbox could not have written by its last name. Others get a prefix. */
#define PROGRAM_EXPECTED "expected:"
#define PROGRAM_UNKNOWN "unknown:"
/* A copy of itself that the sandbox's oldest process of that program started. */
#define PROGRAM_RELAUNCHED "relaunched:"
/* The same for its second oldest, where the oldest is a launcher such as npx. */
#define PROGRAM_LAUNCHED "launched:"
/* Those two processes themselves. */
#define PROGRAM_FIRST "first:"
#define PROGRAM_SECOND "second:"

/* PART, by the kind of rule. NULL for a kind that is no part of an entry. */
extern const char *const ROUTINE_PARTS[RULE_KIND_COUNT];

/* Whether one entry has the program, and a rule of this kind that covers the target. */
bool routine_covers(struct blob table, const char *program, enum rule_kind kind, const char *target);
