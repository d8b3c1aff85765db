/* The policy that a run would have had with more options, and what it says of an act that was refused. */
#pragma once

#include "client/explain/fix.h"
#include "lib/policy/policy.h"
#include "lib/protocol/policy_request.h"

struct trial {
    struct policy policy;
    struct compiled_policy compiled;
    bool is_compiled;
};

/* Loads the request's policy with these profiles and the flags of `more`. Either may be NULL. */
bool trial_load(struct trial *trial, const struct policy_request *request, const char *const profiles[],
                const struct fix *more);
/* This costs several times as much as loading, and does nothing the second time. */
bool trial_compile(struct trial *trial);
void trial_clear(struct trial *trial);

/* What a compiled trial still refuses of an act. */
struct obstacle {
    const char *rule; /* NULL if nothing; borrowed from the trial */
    char *target;     /* the act's own, where its link leads, or a script's interpreter */
    bool is_credential;
};

struct obstacle trial_judge(const struct trial *trial, const struct event *act);
void obstacle_clear(struct obstacle *obstacle);
