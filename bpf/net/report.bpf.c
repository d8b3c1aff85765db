/* The network wall's reports. Packets are often checked far from the task that caused them. */
#include "net/net.h"

#define DNS_CLIENTS_MAX 4096

struct task_struct___net {
    struct task_struct *group_leader;
} KERNEL_TYPE;

/* Who last sent the resolver a query from each port. */
MAP(net_askers, LRU_HASH, DNS_CLIENTS_MAX, struct dns_client_key, struct socket_owner, 0);

__noinline int note_owner(struct socket_owner *owner)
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

static __always_inline void set_actor(struct report *report, const struct socket_owner *owner)
{
    struct task_struct *task = (struct task_struct *)owner->task;
    report->actor = owner->actor;
    if (!task)
        report->actor.tid = NO_TASK;
    else if (BPF_CORE_READ(task, tgid) == (int)owner->actor.pid)
        report->exe = (__u64)BPF_CORE_READ(task, mm, exe_file, f_path.dentry);
}

/* Reports it, and gives DROP, or PASS in audit mode. With no owner, the current task is the one. */
__noinline int refuse_peer(const struct net_check *check, const struct host_match *match,
                           const struct socket_owner *owner)
{
    if (!check || !match)
        return DROP;
    struct decision decision = decision_for(check, match);
    union net_note note = match->note;
    if (match->action == HOST_ASK)
        note.reason = REASON_NOT_APPROVED;
    struct report report = {
        .slot = check->slot,
        .kind = KIND_NET,
        .operation = match->operation,
        .verdict = decision.verdict,
        .severity = decision.severity,
        .rule = decision.rule,
        .number = note.number,
        .text = match->name,
        .text_length = match->has_host ? match->name_length : 0,
        .peer = {.port = check->query.port,
                 .family = address_is_ipv4(&check->query.address) ? AF_INET : AF_INET6,
                 .protocol = check->query.channel == CHANNEL_UDP ? IPPROTO_UDP : IPPROTO_TCP},
    };
    __builtin_memcpy(report.peer.address, &check->query.address, sizeof report.peer.address);
    if (owner)
        set_actor(&report, owner);
    send_report(&report);
    return decision.error ? DROP : PASS;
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

__noinline int note_dns_client(__u32 slot, __u32 socket, __u32 port, const struct socket_owner *owner)
{
    struct dns_client_key key = {slot, socket, port};
    struct socket_owner client = {};
    if (owner)
        client = *owner;
    else
        note_owner(&client);
    return (int)bpf_map_update_elem(&net_askers, &key, &client, BPF_ANY);
}

/* The supervisor runs this, so that look-ups are merged, ordered and counted like every other event. */
SEC("syscall")
int net_report_lookup(struct lookup_report *lookup)
{
    struct dns_client_key key = lookup->client;
    struct report report = {.slot = key.slot,
                            .kind = KIND_DNS,
                            .operation = OP_RESOLVE,
                            .verdict = lookup->decision.verdict,
                            .severity = lookup->decision.severity,
                            .rule = lookup->decision.rule,
                            .number = lookup->note.number,
                            .text = address_of(lookup) + __builtin_offsetof(struct lookup_report, name),
                            .text_length = lookup->name.length,
                            .actor.tid = NO_TASK};
    const struct socket_owner *owner = bpf_map_lookup_elem(&net_askers, &key);
    if (owner)
        set_actor(&report, owner);
    send_report(&report);
    return 0;
}
