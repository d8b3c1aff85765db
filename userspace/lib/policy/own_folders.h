/*
 * Each workspace has a cache folder and a temp folder, which nothing outside its sandboxes uses. Two links
 * beside the cache folder lead to the workspace and to the temp folder.
 */
#pragma once

#include "lib/policy/policy.h"

/* Under the home. */
#define CACHES_FOLDER ".cache/agentguard"
#define WORKSPACE_LINK ".workspace"
#define TEMP_LINK ".temp"

char *own_cache_folder(const char *home, const char *workspace);
/* The last name of the temp folder that goes with this cache folder. */
char *own_temp_name(const char *cache);
/* Sets the policy's `cache` and `temp`. `shared_temp` is the caller's $TMPDIR, or NULL. */
void own_folders_choose(struct policy *policy, const char *shared_temp);
/* Makes those, and the policy's `folders`. If the home does not allow it, the tool that wants one says so. */
int own_folders_make(const struct policy *policy, struct error *error);
