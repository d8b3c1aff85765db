/* One table says which system calls the seccomp filter stops, and what becomes of each. */
#include <linux/ioprio.h>
#include <linux/kd.h>
#include <linux/seccomp.h>
#include <seccomp.h>

#include "fileserver/calls/syscall_server.h"
#include "fileserver/thread.h"
#include "lib/namespace/live_policy.h"

/* It holds if (argument & mask) == value. With no mask, it always does. */
struct condition {
    unsigned argument;
    uint64_t mask;
    uint64_t value;
};

struct call_rule {
    int number;
    struct condition when;
    struct condition and_when; /* only beside `when` */
    /* With a code, the filter itself fails the call. With no handler either, it is refused and reported. */
    int code;
    call_handler *handler;
    enum way way;
    enum severity severity;
    bool root_only;
};

/* The kernel ignores the upper half of an int, so a comparison must too. */
#define INT_IS(argument, value)                                                                              \
    {                                                                                                        \
        argument, UINT32_MAX, value                                                                          \
    }
#define HAS_FLAG(argument, flag)                                                                             \
    {                                                                                                        \
        argument, flag, flag                                                                                 \
    }
#define WAY_OUT(which) .way = which, .severity = SEVERITY_CRITICAL
#define SERVICE(which) .way = which, .severity = SEVERITY_WARNING

/* At a limit of one, the kernel hands no core dump to a program outside. That counts as turned off. */
static int keep_core_limit(const struct held_call *call)
{
    bool plain = call->number == SYS_setrlimit;
    uint64_t wanted = call->arguments[plain ? 1 : 2];
    uint64_t previous = plain ? 0 : call->arguments[3];
    if (!wanted)
        return CALL_GO_ON;
    struct rlimit limit;
    TRY(thread_read(call->thread, wanted, &limit, sizeof limit));
    if (limit.rlim_max > 1)
        return -EPERM;
    return previous ? thread_write(call->thread, previous, &(struct rlimit){1, 1}, sizeof limit) : 0;
}

static const struct call_rule RULES[] = {
    {SYS_execve, .handler = programs_judge_exec},
    {SYS_execveat, .handler = programs_judge_exec},
    {SYS_mmap, {3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED}, .handler = files_map_shared},
    {SYS_inotify_add_watch, .handler = files_watch},
    {SYS_mmap, HAS_FLAG(2, PROT_EXEC), .handler = programs_judge_mapping},
    {SYS_mprotect, HAS_FLAG(2, PROT_EXEC), .handler = programs_judge_mapping},
    {SYS_pkey_mprotect, HAS_FLAG(2, PROT_EXEC), .handler = programs_judge_mapping},
    {SYS_socket, .handler = sockets_create},
    {SYS_socketpair, .handler = sockets_create_pair},
    {SYS_connect, .handler = sockets_connect},

    /* The pid namespace hides every outsider, but for those in the process group in which `run` started. */
    {SYS_kill, INT_IS(0, 0), .handler = signals_send_to_group},
    {SYS_setpriority, INT_IS(0, PRIO_PGRP), .handler = signals_adjust_group},
    {SYS_ioprio_set, INT_IS(0, IOPRIO_WHO_PGRP), .handler = signals_adjust_group},
    {SYS_fcntl, INT_IS(1, F_SETFL), HAS_FLAG(2, O_ASYNC), .handler = signals_ask_for_input},
    {SYS_ioctl, INT_IS(1, FIOASYNC), .handler = signals_ask_for_input},
    {SYS_setrlimit, INT_IS(0, RLIMIT_CORE), .handler = keep_core_limit},
    {SYS_prlimit64, INT_IS(1, RLIMIT_CORE), .handler = keep_core_limit},

    {SYS_ioctl, INT_IS(1, TIOCSTI), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, TIOCLINUX), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, TIOCSETD), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, TIOCCONS), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, KDSKBENT), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, KDSKBSENT), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, KDSKBDIACR), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, KDSKBDIACRUC), WAY_OUT(WAY_TERMINAL)},
    {SYS_ioctl, INT_IS(1, KDSETKEYCODE), WAY_OUT(WAY_TERMINAL)},
    {SYS_bpf, WAY_OUT(WAY_BPF)},
    {SYS_open_by_handle_at, WAY_OUT(WAY_HANDLE)},
    {SYS_perf_event_open, SERVICE(WAY_PERF)},
    {SYS_syslog, SERVICE(WAY_KERNEL_LOG)},
    {SYS_add_key, WAY_OUT(WAY_KEYRING)},
    {SYS_request_key, WAY_OUT(WAY_KEYRING)},
    {SYS_keyctl, WAY_OUT(WAY_KEYRING)},
    /* With a cgroup filesystem of its own, uid 0 could lift the sandbox's limits. */
    {SYS_unshare, HAS_FLAG(0, CLONE_NEWCGROUP), WAY_OUT(WAY_CGROUP), .root_only = true},
    {SYS_clone, HAS_FLAG(0, CLONE_NEWCGROUP), WAY_OUT(WAY_CGROUP), .root_only = true},

    /* Their arguments are out of a filter's sight. Every runtime falls back to the older calls. */
    {SYS_clone3, .code = ENOSYS},
    {SYS_io_uring_setup, .code = ENOSYS},
    {SYS_io_uring_enter, .code = ENOSYS},
    {SYS_io_uring_register, .code = ENOSYS},
    /* If the system call server died, a newer listener would be asked in its place. */
    {SYS_seccomp, HAS_FLAG(1, SECCOMP_FILTER_FLAG_NEW_LISTENER), .code = EBUSY},
};

static bool holds(struct condition condition, const struct held_call *call)
{
    return (call->arguments[condition.argument] & condition.mask) == condition.value;
}

int filter_handle(const struct held_call *call)
{
    for (const struct call_rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        if (rule->number != call->number || !holds(rule->when, call) || !holds(rule->and_when, call))
            continue;
        if (rule->handler)
            return rule->handler(call);
        return call_refuse(call, rule->number == SYS_ioctl ? OP_IOCTL : OP_USE, rule->severity, rule->way);
    }
    return -ENOSYS;
}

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

/* Another ABI has other numbers, and hides a socket call's arguments in memory, so it can make no call. */
int filter_compile(int output)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) : -ENOMEM;
    for (size_t i = 0; i < COUNT_OF(RULES) && result == 0; i++)
        result = add_rule(filter, &RULES[i]);
    if (result == 0)
        result = seccomp_export_bpf(filter, output);
    seccomp_release(filter);
    return result;
}
