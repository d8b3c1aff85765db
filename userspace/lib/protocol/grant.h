/* What `allow` has added to a running sandbox's policy. */
#pragma once

#include "lib/protocol/policy_request.h"

#define GRANTS_MAX 256

struct grant {
    struct flag_rule rule;
    uint64_t expires; /* microseconds of CLOCK_BOOTTIME, or zero for never */
};

typedef VECTOR(struct grant) grants;

/* Copies it. The same rule given again takes the new expiry. */
void grants_add(grants *list, const struct grant *grant);
bool grants_have(const grants *list, const struct flag_rule *rule);
/* The earliest expiry, or zero. */
uint64_t grants_next_expiry(const grants *list);
/* As flags that a shell would read back. */
char *grants_text(const grants *list);
void grants_clear(grants *list);

/* [[FLAG, TEXT, SECONDS LEFT], ...], where zero seconds means for good. */
json_t *grants_to_json(const grants *list, uint64_t now);
/* Clear the list after a failure too. */
bool grants_from_json(json_t *json, uint64_t now, grants *list);
