/*
 * The kernel judges a file by its real place, so a rule must also be put where its symbolic links lead.
 * A restriction follows every link. A grant follows none that a sandbox could have planted.
 */
#pragma once

#include "lib/base/intern.h"
#include "lib/policy/compile/survey.h"

struct name_facts;

struct links {
    struct policy *policy;
    struct survey *survey; /* has the links that a pattern with `**` may match */
    struct interner paths;
    VECTOR(struct name_facts) facts; /* of each path */
    struct buffer path;
};

/* Adds the other patterns that this one, which has no braces, stands for. May add a notice. */
void links_follow(struct links *links, const struct rule *rule, const char *pattern, strings *more);
void links_clear(struct links *links);
