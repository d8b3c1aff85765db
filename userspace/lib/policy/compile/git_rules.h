/* The rules and notices that follow from git's configuration as it is at the start. */
#pragma once

#include "lib/policy/compile/survey.h"

/* Of the rule on a folder that could not be listed. */
#define CLOSED_FOLDER_GROUP "builtin:closed-folder"

/*
 * Protects the hooks, includes, work trees and remotes that it names, opens what the user's own configuration
 * needs, and records the remotes for the vetter.
 */
void add_git_rules(struct policy *policy, struct survey *survey);
