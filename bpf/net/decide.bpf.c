/* The verdict on an address and port: from the rules for the address, or for the names that led to it. */
#include "net/net.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MACHINE_RULES_MAX);
    __type(key, struct rule_key);
    __type(value, struct host_rule);
} net_rules SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MACHINE_GRANTS_MAX);
    __type(key, struct grant_key);
    __type(value, struct grant);
} net_grants SEC(".maps");

struct scan {
    const struct inquiry *inquiry;
    const struct host_name *name;
    struct finding *finding;
    __u64 table;
};

static long try_rule(__u32 position, const struct scan *scan)
{
    struct rule_key key = {.slot = scan->inquiry->slot, .table = scan->table, .position = position};
    const struct host_rule *rule = bpf_map_lookup_elem(&net_rules, &key);
    if (!rule)
        return 1;
    if (!host_rule_matches(rule, &scan->inquiry->query, scan->name))
        return 0;
    struct finding *finding = scan->finding;
    finding->matched = 1;
    finding->rule = rule->index;
    finding->action = rule->action;
    finding->firm = rule->firm;
    finding->by_name = finding->has_host = rule->by_name;
    name_finding(finding, &rule->name);
    return 1;
}

__noinline int match_rules(const struct inquiry *inquiry, const struct host_name *name,
                           struct finding *finding)
{
    if (!inquiry || !finding)
        return 0;
    *finding = (struct finding){.rule = RULE_DEFAULT, .action = HOST_UNLISTED, .operation = OP_CONNECT};
    const struct net_policy *policy = policy_for(inquiry);
    if (!policy)
        return 0;
    struct scan scan = {inquiry, name, finding, policy->table};
    bpf_loop(policy->rule_count, try_rule, &scan, 0);
    if (name) {
        finding->by_name = finding->has_host = 1;
        name_finding(finding, name);
    }
    return 0;
}

static __always_inline const struct grant *grant_at(const struct inquiry *inquiry, __u32 position)
{
    struct grant_key key = {inquiry->query.address, inquiry->slot, position};
    return bpf_map_lookup_elem(&net_grants, &key);
}

/* One listed name opens an address, whatever the others there are. Failing that, the clearest refusal. */
static __always_inline __u32 merit(const struct finding *finding)
{
    if (finding_allows(finding))
        return 8 + (finding->action == HOST_API);
    return 4 * finding->firm + 2 * (finding->rule != RULE_DEFAULT) + finding->matched;
}

/* A rule for the address itself is final, but the name still serves the report. */
__noinline int weigh(struct finding *best, const struct finding *other)
{
    if (!best || !other)
        return 0;
    bool final = best->matched && !best->by_name;
    if (!final && merit(other) >= merit(best)) {
        *best = *other;
    } else if (!best->has_host && !other->note.reason) {
        best->name = other->name;
        best->name_length = other->name_length;
        best->has_host = 1;
    }
    return 0;
}

__noinline int weigh_grant(const struct inquiry *by_name, __u32 position, struct finding *best)
{
    const struct grant *grant = by_name ? grant_at(by_name, position) : NULL;
    if (!grant)
        return 0;
    struct finding finding = {};
    match_rules(by_name, &grant->name, &finding);
    if (finding.action == HOST_ASK && grant->approved) {
        finding.action = HOST_ALLOW;
        finding.approved = 1;
    }
    if (finding_allows(&finding) && grant->local)
        overrule(&finding, RULE_DEFAULT, REASON_LOCAL_ANSWER);
    else if (finding_allows(&finding) && grant->expires < bpf_ktime_get_boot_ns())
        overrule(&finding, RULE_DEFAULT, REASON_EXPIRED);
    return weigh(best, &finding);
}

/* `known` is NULL, or the name under which an open connection was allowed: that does not expire. */
__noinline int judge_peer(const struct inquiry *inquiry, const struct host_name *known,
                          struct finding *finding)
{
    if (!inquiry)
        return 0;
    struct inquiry asked = *inquiry;
    asked.query.subject = ABOUT_ADDRESS;
    match_rules(&asked, NULL, finding);
    asked.query.subject = ABOUT_NAME;
    if (known) {
        struct finding other = {};
        match_rules(&asked, known, &other);
        return weigh(finding, &other);
    }
#pragma nounroll
    for (__u32 position = 0; position < NAMES_PER_ADDRESS; position++)
        weigh_grant(&asked, position, finding);
    return 0;
}

__noinline int is_approved(const struct inquiry *inquiry, const struct host_name *name)
{
    if (!inquiry || !name)
        return 0;
#pragma nounroll
    for (__u32 position = 0; position < NAMES_PER_ADDRESS; position++) {
        const struct grant *grant = grant_at(inquiry, position);
        if (grant && grant->approved && grant->expires >= bpf_ktime_get_boot_ns() &&
            name_equal(&grant->name, name))
            return 1;
    }
    return 0;
}
