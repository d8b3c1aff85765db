#include "fileserver/calls/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>

#include "fileserver/calls/table.h"
#include "fileserver/programs.h"

static int add_rule(scmp_filter_ctx filter, struct filter_options options, const struct call_rule *rule)
{
    const struct condition *when = &rule->when, *and_when = &rule->and_when;
    if ((rule->root_only && getuid() != 0) || (rule->handler == programs_judge_mapping && !options.mappings))
        return 0;
    uint32_t action = rule->code ? SCMP_ACT_ERRNO(rule->code) : SCMP_ACT_NOTIFY;
    return seccomp_rule_add(
        filter, action, rule->number, (when->mask != 0) + (and_when->mask != 0),
        SCMP_CMP(when->argument, SCMP_CMP_MASKED_EQ, when->mask, when->value),
        SCMP_CMP(and_when->argument, SCMP_CMP_MASKED_EQ, and_when->mask, and_when->value));
}

/* Another ABI has other numbers, and hides a socket call's arguments in memory, so none of its calls is made.
 */
static int compile(struct filter_options options, int output)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) : -ENOMEM;
    for (size_t i = 0; i < call_rule_count && result == 0; i++)
        result = add_rule(filter, options, &call_rules[i]);
    if (result == 0)
        result = seccomp_export_bpf(filter, output);
    seccomp_release(filter);
    return result;
}

/* libseccomp cannot ask that a signal leave a call alone once the system call server has begun on it. */
int filter_install(struct filter_options options, struct error *error)
{
    struct sock_filter code[BPF_MAXINSNS];
    AUTO_CLOSE int compiled = memfd_create("filter", MFD_CLOEXEC);
    int result = compiled < 0 ? -errno : compile(options, compiled);
    if (result < 0)
        return fail_system(error, result, "cannot compile the seccomp filter");
    const struct sock_fprog program = {pread(compiled, code, sizeof code, 0) / sizeof *code, code};
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                     SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return listener < 0 ? fail_system(error, errno, "cannot install the seccomp filter") : listener;
}
