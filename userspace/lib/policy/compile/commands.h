/* Compiles a policy's rules on commands to the table that the kernel uses. */
#pragma once

#include "lib/policy/policy.h"

/* The table is an array of `struct command_rule`. */
int commands_compile(const struct policy *policy, struct blob *table, struct error *error);
