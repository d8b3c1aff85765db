/* The mounts on top of the served tree that depend on the policy. */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"

/* The system's program folders in which everything that is or could be may be read, and nothing changed. */
strings plan_program_folders(const struct compiled_policy *compiled);
/* The entries of /proc that are to be covered. */
strings plan_hidden_in_proc(const struct compiled_policy *compiled, bool for_root);
/* Fails if the new policy asks for other mounts than the old, which a running sandbox cannot be given. */
int plan_check_change(const struct compiled_policy *old, const struct compiled_policy *new,
                      struct error *error);
