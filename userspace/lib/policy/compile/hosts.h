/* Compiles a policy's host rules to the table that the kernel scans. */
#pragma once

#include "lib/compiled_policy/hosts.h"
#include "lib/policy/policy.h"

/* `hosts_file` is the text of the sandbox's /etc/hosts. The caller frees the table, an array of host_rule. */
int hosts_compile(const struct policy *policy, const char *hosts_file, struct blob *table,
                  struct error *error);
