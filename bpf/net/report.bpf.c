/* The network wall's reports. Packets are often judged far from the task that caused them. */
#include "net/net.h"

#define ASKERS_MAX 4096

/* Who last sent the resolver a query from each port. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, ASKERS_MAX);
    __type(key, struct asker_key);
    __type(value, struct owner);
} net_askers SEC(".maps");

__noinline int note_owner(struct owner *owner)
{
    struct report report = {};
    struct task_struct___net *task = (void *)bpf_get_current_task();
    if (!owner)
        return 0;
    describe_current(&report);
    owner->actor = report.actor;
    owner->task = (__u64)BPF_CORE_READ(task, group_leader);
    return 0;
}

static __always_inline void blame(struct report *report, const struct owner *owner)
{
    struct task_struct *task = (struct task_struct *)owner->task;
    report->actor = owner->actor;
    if (!task)
        report->actor.tid = NO_TASK;
    else if (BPF_CORE_READ(task, tgid) == (int)owner->actor.pid)
        report->exe = (__u64)BPF_CORE_READ(task, mm, exe_file, f_path.dentry);
}

/* Reports it, and gives DROP, or PASS in audit mode. With no owner, the current task is the one. */
__noinline int refuse_peer(const struct inquiry *inquiry, const struct finding *finding,
                           const struct owner *owner)
{
    if (!inquiry || !finding)
        return DROP;
    bool excused = audit_excuses(inquiry, finding);
    union net_note note = finding->note;
    if (finding->action == HOST_ASK)
        note.reason = REASON_NOT_APPROVED;
    struct report report = {
        .slot = inquiry->slot,
        .kind = KIND_NET,
        .operation = finding->operation,
        .verdict = excused ? VERDICT_WOULD_DENY : VERDICT_DENY,
        .severity = finding->operation == OP_RECEIVE ? SEVERITY_INFO : SEVERITY_WARNING,
        .rule = finding->rule,
        .number = note.number,
        .text = finding->name,
        .text_length = finding->has_host ? finding->name_length : 0,
        .peer = {.port = inquiry->query.port,
                 .family = address_is_ipv4(&inquiry->query.address) ? AF_INET : AF_INET6,
                 .protocol = inquiry->query.channel == CHANNEL_UDP ? IPPROTO_UDP : IPPROTO_TCP},
    };
    __builtin_memcpy(report.peer.address, &inquiry->query.address, sizeof report.peer.address);
    if (owner)
        blame(&report, owner);
    send_report(&report);
    return excused ? PASS : DROP;
}

__noinline int refuse_socket(__u32 slot, __u32 family, __u32 protocol, __u32 severity)
{
    union net_note note = {.reason = REASON_SOCKET, .family = family, .port = protocol};
    struct report report = {.slot = slot,
                            .kind = KIND_NET,
                            .operation = OP_CREATE,
                            .verdict = VERDICT_DENY,
                            .severity = severity,
                            .rule = RULE_ISOLATION,
                            .number = note.number};
    return send_report(&report);
}

__noinline int note_asker(__u32 slot, __u32 socket, __u32 port, const struct owner *owner)
{
    struct asker_key key = {slot, socket, port};
    struct owner asker = {};
    if (owner)
        asker = *owner;
    else
        note_owner(&asker);
    return (int)bpf_map_update_elem(&net_askers, &key, &asker, BPF_ANY);
}

/* The supervisor runs this, so that look-ups are merged, ordered and counted like every other event. */
SEC("syscall")
int net_report_lookup(struct lookup_report *lookup)
{
    struct asker_key key = {lookup->slot, lookup->client_socket, lookup->client_port};
    union net_note note = {.reason = lookup->reason, .port = lookup->stem_length};
    struct report report = {.slot = lookup->slot,
                            .kind = KIND_DNS,
                            .operation = OP_RESOLVE,
                            .verdict = lookup->verdict,
                            .severity = lookup->severity,
                            .rule = lookup->rule,
                            .number = note.number,
                            .text = address_of(lookup) + __builtin_offsetof(struct lookup_report, name),
                            .text_length = lookup->name.length,
                            .actor.tid = NO_TASK};
    const struct owner *owner = bpf_map_lookup_elem(&net_askers, &key);
    if (owner)
        blame(&report, owner);
    send_report(&report);
    return 0;
}
