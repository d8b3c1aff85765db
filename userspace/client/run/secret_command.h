/* Runs one secret request: fetches the secret, runs the command in a sandbox of its own, and masks what that
 * prints.
 */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"

/* For a process that ends afterwards. `image` is the policy of the sandbox `id`, which asked. */
void secret_command_run(const char *socket, const char *id, uint64_t request,
                        const struct compiled_policy *compiled);
void secret_command_decline(const char *socket, const char *id, uint64_t request, const char *reason);
