/* Lays an automaton out as the table that include/file_table.h describes. */
#pragma once

#include "lib/policy/compile/file_states.h"

void lay_out_table(const struct automaton_plan *plan, const struct automaton *automaton, struct blob *table);
