/* The rules and notices that follow from git's configuration as it is at the start. */
#pragma once

#include "policy/survey.h"

/*
 * Protects the hooks, includes, work trees and remotes that it names, opens what the user's own configuration
 * needs, and records the remotes for the vetter.
 */
void add_git_rules(struct policy *policy, struct survey *survey);
