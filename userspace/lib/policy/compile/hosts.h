/* Compiles a policy's host rules to the table that the kernel scans. */
#pragma once

#include "lib/compiled_policy/hosts.h"
#include "lib/policy/policy.h"

/*
 * The table is an array of `struct host_rule`. Reads /etc/hosts, so call it in the mount namespace that the
 * sandbox will have. The caller frees `table->data`.
 */
int hosts_compile(const struct policy *policy, struct blob *table, struct error *error);

/* The same, with another file in the place of /etc/hosts. */
int hosts_compile_with(const struct policy *policy, const char *hosts_file, struct blob *table,
                       struct error *error);
