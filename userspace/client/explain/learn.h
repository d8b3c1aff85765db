/* Turns the events of a run in audit mode into a policy. */
#pragma once

#include "lib/events/event.h"
#include "lib/protocol/policy_request.h"

/* Start with `home` and `workspace`, which are real paths and borrowed. */
struct learned {
    const char *home;
    const char *workspace;
    strings wanted[RULE_KIND_COUNT]; /* paths and hosts, as events name them */
    strings looked_up;
    strings withheld; /* each a line for the user */
    strings routine;
    uint64_t lost;
};

void learned_add(struct learned *learned, const struct event *event);
/*
 * An object with a policy's keys, which also holds what the request's flags granted. Looks at the files that
 * the events named, so call it as the user.
 */
json_t *learned_policy(struct learned *learned, const struct policy_request *request);
/* The policy as YAML, followed by comments on what it leaves out. */
void learned_write(const struct learned *learned, json_t *policy, struct buffer *out);
