/* Finds the repositories and the symbolic links in the folders that a sandbox works in, at any depth. */
#pragma once

#include "policy/policy.h"

/* Real paths. */
struct survey {
    strings roots;           /* the workspace, and the other repositories that may be written */
    strings trees;           /* folders that hold a `.git` */
    strings git_directories; /* those that the defaults know by their path */
    strings links;
    strings unreadable; /* folders that the user could make readable, and a sandbox too */
};

/* Adds a notice if it runs out of time. */
void survey_take(struct policy *policy, struct survey *survey);
void survey_clear(struct survey *survey);

bool has_git(const char *folder);
