/* Lays an automaton out as the table that include/file_table.h describes. */
#pragma once

#include "lib/policy/compile/file_states.h"

void lay_out_table(const struct automaton_plan *plan, const struct automaton *automaton, struct blob *table);
/*
 * A table that gives the same answers under another key, for a reader who must not learn the key. With it, a
 * sandbox could make a name that hashes like a rule's. -EBADMSG if the table does not list its names.
 */
int lay_out_with_new_key(struct blob table, struct blob *copy);
