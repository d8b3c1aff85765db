/* From expanded rules to the tables that the walls run. Nothing in this folder looks at the disk. */
#pragma once

#include "lib/compiled_policy/hosts.h"
#include "lib/policy/policy.h"

/* -EOVERFLOW if the path patterns are too complex together. */
int compile_tables(const struct policy *policy, struct compiled_policy *compiled, struct error *error);

/* The caller frees `table->data`. It is laid out as file_table.h, net_rule.h or command_rule.h says. */
int files_compile(const struct policy *policy, struct blob *table, struct error *error);
int hosts_compile(const struct policy *policy, const char *hosts_file, struct blob *table,
                  struct error *error);
int commands_compile(const struct policy *policy, struct blob *table, struct error *error);
