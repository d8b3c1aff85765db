/* Finds the repositories and the symbolic links in the folders that a sandbox works in, at any depth. */
#pragma once

#include "lib/policy/policy.h"

struct cost {
    char *source;
    size_t bytes;
};

/* Real paths. */
struct survey {
    strings roots;           /* the workspace, and the other repositories that may be written */
    strings trees;           /* folders that hold a `.git` */
    strings git_directories; /* those that the defaults know by their path */
    strings links;
    strings unreadable; /* folders that the user could make readable, and a sandbox too */
    VECTOR(struct cost) costs;
    size_t total_cost;
};

/* Adds a notice if it runs out of time. */
void survey_take(struct policy *policy, struct survey *survey);
void survey_clear(struct survey *survey);

/* Counts a rule or a record that the file or folder `source` gives rise to. */
void survey_charge(struct survey *survey, const char *source, const char *text);
/* From then on nothing more need be added, since the policy will be refused. */
bool survey_is_too_costly(const struct survey *survey);
/* A sandbox can leave any number of links and repositories. Fails, naming their place, if they cost much. */
int survey_blame(const struct survey *survey, struct error *error);

bool has_git(const char *folder);
