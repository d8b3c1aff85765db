/* Finds the rule for an address and port: one for the address, or for a name that led to it. */
#include "net/net.h"

MAP(net_rules, HASH, MACHINE_RULES_MAX, struct rule_key, struct host_rule, BPF_F_NO_PREALLOC);
MAP(net_grants, HASH, MACHINE_RESOLVED_MAX, struct resolved_key, struct resolved_name, BPF_F_NO_PREALLOC);

struct rule_scan {
    const struct net_check *check;
    const struct host_name *name;
    struct host_match *match;
    __u64 table;
};

static long try_rule(__u32 position, const struct rule_scan *scan)
{
    struct rule_key key = {.slot = scan->check->slot, .table = scan->table, .position = position};
    const struct host_rule *rule = bpf_map_lookup_elem(&net_rules, &key);
    if (!rule)
        return 1;
    if (!host_rule_matches(rule, &scan->check->query, scan->name))
        return 0;
    *scan->match = match_of_rule(rule, OP_CONNECT);
    match_set_name(scan->match, &rule->name);
    return 1;
}

__noinline int match_rules(const struct net_check *check, const struct host_name *name,
                           struct host_match *match)
{
    if (!check || !match)
        return 0;
    *match = match_of_rule(NULL, OP_CONNECT);
    const struct net_policy *policy = policy_for(check);
    if (!policy)
        return 0;
    struct rule_scan scan = {check, name, match, policy->table};
    bpf_loop(policy->rule_count, try_rule, &scan, 0);
    if (name) {
        match->by_name = match->has_host = 1;
        match_set_name(match, name);
    }
    return 0;
}

static __always_inline const struct resolved_name *resolved_at(const struct net_check *check, __u32 position)
{
    struct resolved_key key = {check->query.address, check->slot, position};
    return bpf_map_lookup_elem(&net_grants, &key);
}

/* One listed name opens an address, whatever the others there are. Failing that, the clearest refusal. */
static __always_inline __u32 precedence(const struct host_match *match)
{
    if (match_allows(match))
        return 8 + (match->action == HOST_API);
    return 4 * match->firm + 2 * (match->rule != RULE_DEFAULT) + match->matched;
}

/* A rule for the address itself is final, but the name still serves the report. */
__noinline int merge_match(struct host_match *best, const struct host_match *other)
{
    if (!best || !other)
        return 0;
    bool final = best->matched && !best->by_name;
    if (!final && precedence(other) >= precedence(best)) {
        *best = *other;
    } else if (!best->has_host && !other->note.reason) {
        best->name = other->name;
        best->name_length = other->name_length;
        best->has_host = 1;
    }
    return 0;
}

__noinline int merge_resolved(const struct net_check *by_name, __u32 position, struct host_match *best)
{
    const struct resolved_name *resolved = by_name ? resolved_at(by_name, position) : NULL;
    if (!resolved)
        return 0;
    struct host_match match = {};
    match_rules(by_name, &resolved->name, &match);
    if (match.action == HOST_ASK && resolved->approved) {
        match.action = HOST_ALLOW;
        match.approved = 1;
    }
    if (match_allows(&match) && resolved->local)
        match_refuse(&match, RULE_DEFAULT, REASON_LOCAL_ANSWER);
    else if (match_allows(&match) && resolved->expires < bpf_ktime_get_boot_ns())
        match_refuse(&match, RULE_DEFAULT, REASON_EXPIRED);
    return merge_match(best, &match);
}

/* `known` is NULL, or the name under which an open connection was allowed: that does not expire. */
__noinline int match_peer(const struct net_check *check, const struct host_name *known,
                          struct host_match *match)
{
    if (!check)
        return 0;
    struct net_check asked = *check;
    asked.query.subject = ABOUT_ADDRESS;
    match_rules(&asked, NULL, match);
    asked.query.subject = ABOUT_NAME;
    if (known) {
        struct host_match other = {};
        match_rules(&asked, known, &other);
        return merge_match(match, &other);
    }
#pragma nounroll
    for (__u32 position = 0; position < NAMES_PER_ADDRESS; position++)
        merge_resolved(&asked, position, match);
    return 0;
}

__noinline int is_approved(const struct net_check *check, const struct host_name *name)
{
    if (!check || !name)
        return 0;
#pragma nounroll
    for (__u32 position = 0; position < NAMES_PER_ADDRESS; position++) {
        const struct resolved_name *resolved = resolved_at(check, position);
        if (resolved && resolved->approved && resolved->expires >= bpf_ktime_get_boot_ns() &&
            name_equal(&resolved->name, name))
            return 1;
    }
    return 0;
}
