/* What the rules that match a path say of it. Precedence is decided here and nowhere else. */
#pragma once

#include "lib/policy/policy.h"

#define GROUPS_MAX 64
#define BIT(number) (1ULL << (number))

/* Handed down to everything beneath. A rule is its index plus one, so that all zeroes says nothing. */
struct tags {
    uint64_t denying; /* built-in groups, which `expose` and `except` can lift */
    uint64_t protecting;
    uint32_t deny_rule;
    uint32_t protect_rule;
    uint64_t grants; /* a bit for each kind of rule */
};

/* Of one name alone. */
struct marks {
    uint32_t secret_rule;
    uint32_t vet_rule;
    uint32_t no_link_rule;
    uint32_t later_rule;
    uint32_t flag_rule;
    uint32_t gate_rule;
    uint32_t link_rule; /* protects something beneath, so a link here would lead round it */
    uint8_t list;
    uint8_t temp_root;
    uint8_t write_root;
    uint8_t protect_root;
    uint8_t chmod;
    uint8_t ancestor; /* of a place that is granted */
    uint16_t opening; /* a rule beneath lifts a denial */
};

/* A group is the built-in rules of one origin. */
struct groups {
    const struct policy *policy;
    uint8_t *of_rule;
    uint32_t first_rule[GROUPS_MAX];
    uint32_t count;
};

/* Whether it belongs to a group. */
bool rule_is_liftable(const struct rule *rule);
int groups_number(const struct policy *policy, struct groups *groups, struct error *error);
void groups_clear(struct groups *groups);

/* Call the first for each rule that matches a name, then the second for each, in any order. */
void tags_apply(const struct groups *groups, uint32_t rule, struct tags *tags, struct marks *marks);
/* `except` does not lift the groups that were inherited. */
void tags_lift(const struct groups *groups, uint32_t rule, uint64_t inherited, struct tags *tags,
               struct marks *marks);
/* For a place that two paths lead to: what either grants is granted, and what either denies is denied. */
void tags_merge(const struct groups *groups, struct tags *tags, struct marks *marks, const struct tags *more,
                const struct marks *more_marks);

/* Whether no rule further down can change the verdict. */
bool tags_are_final(const struct groups *groups, const struct tags *tags);
bool tags_may_write(const struct groups *groups, const struct tags *tags);
/* Fills in all but the transitions. */
void tags_to_state(const struct groups *groups, const struct tags *tags, const struct marks *marks,
                   struct file_state *state);
