/* What the commands that look at a policy, and enforce nothing, have in common. */
#pragma once

#include "client/explain/verdict.h"
#include "client/options.h"
#include "lib/policy/policy.h"

struct policy_view {
    struct policy policy;
    struct compiled_policy compiled;
    struct policy_context context;
};

/* Root gives up being root for good, as it must before it reads a user's files. */
int policy_view_become_user(struct options *options, struct error *error);
/* Becomes the user, then loads and compiles as `run` would. The view borrows from the options. */
int policy_view_open(struct options *options, struct policy_view *view, struct error *error);
/* The same for the running sandbox of --name, or else the one that this process is in. It has no `policy`. */
int policy_view_of_sandbox(struct options *options, struct policy_view *view, struct error *error);
