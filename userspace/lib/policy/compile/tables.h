/* From expanded rules to the tables that the walls run. Nothing in this folder looks at the disk. */
#pragma once

#include "lib/policy/policy.h"

/* -EOVERFLOW if the path patterns are too complex together. */
int compile_tables(const struct policy *policy, struct compiled_policy *compiled, struct error *error);

/* The caller frees `table->data`. It is laid out as file_table.h says. */
int files_compile(const struct policy *policy, struct blob *table, struct error *error);
