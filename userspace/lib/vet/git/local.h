/* A push runs the hooks of a remote on this machine. These say whether a sandbox could choose them. */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"

/* A push that is sent here fails, whatever git appends. */
#define NO_REPOSITORY "/dev/null"

/* Whether every repository that git may ever find at the address has hooks and settings that no sandbox
 * chose. */
bool git_local_stays_guarded(const struct compiled_policy *compiled, const char *address);
/* Such an address for the repository that is at `path` now, or NO_REPOSITORY for a bundle, or NULL. */
char *git_local_push_address(const struct compiled_policy *compiled, const char *path);
