/* The seccomp filter: which system calls are refused outright, and which wait for the system call server. */
#include <seccomp.h>

#include "fileserver/calls/table.h"
#include "fileserver/programs.h"

static int add_rule(scmp_filter_ctx filter, const struct call_rule *rule)
{
    /* Judging mappings of code costs the start of every program a few calls. */
    bool judges_mappings = files_header(rules_table())->unexpected == UNEXPECTED_DENY;
    const struct condition *when = &rule->when, *and_when = &rule->and_when;
    if ((rule->root_only && getuid() != 0) || (rule->handler == programs_judge_mapping && !judges_mappings))
        return 0;
    uint32_t action = rule->code ? SCMP_ACT_ERRNO(rule->code) : SCMP_ACT_NOTIFY;
    return seccomp_rule_add(
        filter, action, rule->number, (when->mask != 0) + (and_when->mask != 0),
        SCMP_CMP(when->argument, SCMP_CMP_MASKED_EQ, when->mask, when->value),
        SCMP_CMP(and_when->argument, SCMP_CMP_MASKED_EQ, and_when->mask, and_when->value));
}

/* Another ABI has other numbers, and hides a socket call's arguments in memory, so none of its calls is made.
 */
int filter_compile(int output)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) : -ENOMEM;
    for (size_t i = 0; i < call_rule_count && result == 0; i++)
        result = add_rule(filter, &call_rules[i]);
    if (result == 0)
        result = seccomp_export_bpf(filter, output);
    seccomp_release(filter);
    return result;
}
