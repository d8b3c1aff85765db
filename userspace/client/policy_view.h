/* What the commands that look at a policy, and enforce nothing, have in common. */
#pragma once

#include "client/explain/verdict.h"
#include "client/options.h"
#include "lib/policy/policy.h"

struct policy_view {
    struct policy policy;
    struct compiled_policy compiled;
    struct court court;
};

/* Root gives up being root for good, as it must before it reads a user's files. */
int policy_view_become_user(struct options *options, struct error *error);
/* Becomes the user, then loads and compiles as `run` would. Clear the review after a failure too. */
int policy_view_open(struct options *options, struct policy_view *view, struct error *error);
/* Sets up the court for whichever compiled policy the review holds. It borrows from the options. */
void policy_view_convene(const struct options *options, struct policy_view *view);
void policy_view_show_notices(const struct options *options, const strings *notices);
void policy_view_clear(struct policy_view *view);

/* Text of any bytes, with whatever is not safe on a terminal escaped. NULL gives JSON's null. */
json_t *json_for_people(const char *text);
/* Takes over the value, and prints it on one line. */
void print_json(json_t *value);
