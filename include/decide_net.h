/*
 * The network wall's decision on a connection, a datagram or a look-up. The kernel programs, the supervisor
 * and `why` each find the first rule that matches (net_rule.h), and give it to `decide_net`.
 */
#pragma once

#include "decision.h"
#include "net_rule.h"

/* Why something was refused, beyond its rule. Append only: records outlive an upgrade. */
enum net_reason {
    REASON_NONE,
    REASON_LOCAL_ANSWER,
    REASON_EXPIRED,
    REASON_NOT_APPROVED,
    REASON_OTHER_NAME,
    REASON_PROXIED,
    REASON_UNREADABLE,
    REASON_UNREADABLE_PROXY,
    REASON_SHARED_PAGES,
    REASON_URGENT_BYTE,
    REASON_ODD_PACKET,
    REASON_SOCKET,
    REASON_NO_UPSTREAM,
    REASON_NO_ROOM,
    REASON_COUNT,
};

/* What the network wall keeps in a record's `number`. */
union net_note {
    __u32 number;
    struct {
        __u8 reason;
        __u8 family; /* of a refused socket */
        __u16 port;  /* of the named host; a refused socket's protocol; a look-up's stem length */
    };
};

/* What the rules say of one peer or name. The flows of running sandboxes hold these, so the layout is fixed.
 */
struct host_match {
    __u64 name; /* in the kernel, the address of a struct host_name, or zero */
    __u32 rule;
    union net_note note;
    __u8 name_length;
    __u8 action;
    __u8 matched;
    __u8 firm;
    __u8 by_name;  /* the name is a host's, and the verdict is on it rather than on the address */
    __u8 has_host; /* the name is a host's, not the text of a rule */
    __u8 approved;
    __u8 operation;
};

/* `rule` is NULL if none matched. */
SHARED_FUNCTION struct host_match match_of_rule(const struct host_rule *rule, enum operation operation)
{
    if (!rule)
        return (struct host_match){.rule = RULE_DEFAULT, .action = HOST_UNLISTED, .operation = operation};
    return (struct host_match){.rule = rule->index,
                               .action = rule->action,
                               .matched = 1,
                               .firm = rule->firm,
                               .by_name = rule->by_name,
                               .has_host = rule->by_name,
                               .operation = operation};
}

SHARED_FUNCTION bool match_allows(const struct host_match *match)
{
    return action_allows(match->action);
}

/* A `routine` attempt is one that ordinary programs make and do without. */
SHARED_FUNCTION struct decision decide_net(const struct host_match *match, bool audit, bool routine)
{
    if (match_allows(match))
        return (struct decision){.rule = match->rule, .verdict = VERDICT_ALLOW};
    /* Only a look-up can wait for an answer. Anywhere else, a rule that asks refuses. */
    if (match->action == HOST_ASK && match->operation == OP_RESOLVE && !audit)
        return (struct decision){match->rule, VERDICT_ASK, SEVERITY_NOTICE, .error = EACCES};
    return denial(match->rule, routine ? SEVERITY_INFO : SEVERITY_WARNING, audit && !match->firm);
}
