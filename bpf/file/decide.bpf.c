#include "file/file.h"

__noinline int gather_facts(struct target *target, const struct mark *mark)
{
    if (!target)
        return 0;
    struct place *place = &target->place;
    struct inode *inode = READ_KERNEL((struct dentry *)place->dentry, d_inode);
    target->facts = (struct file_facts){
        .nested = bpf_get_current_task_btf()->cred->user_ns->level > 0,
        .type = type_of(READ_KERNEL(inode, i_mode)),
        .owned = place->at.owned || (place->at.in_temp_root && !inode && place->at.flags & FILE_VOLATILE),
    };
    if (mark && mark->owner == sandbox_id(place->slot)) {
        target->facts.owned = true;
        if (!(place->at.flags & FILE_VOLATILE))
            place->state.owned_rights |= RIGHT_READ | RIGHT_WRITE | RIGHT_CHANGE;
    }
    return 0;
}

__noinline int decide(const struct target *target)
{
    return target ? file_decide(&target->place.state, target->operation, &target->facts) : ANSWER_DENY;
}

__noinline int refuse(const struct target *target)
{
    if (!target)
        return -EACCES;
    struct refusal refusal = file_refusal(&target->place.state, target->operation);
    bool lifted = target->place.audit && !refusal.firm;
    struct report report = {
        .dentry = target->place.dentry,
        .slot = target->place.slot,
        .rule = refusal.rule,
        .kind = target->operation == OP_CONNECT ? KIND_SOCKET : KIND_FILE,
        .operation = target->operation,
        .verdict = lifted ? VERDICT_WOULD_DENY : VERDICT_DENY,
        .severity = refusal.severity,
    };
    send_report(&report);
    return lifted ? 0 : -EACCES;
}

__noinline int refuse_escape(const struct target *target)
{
    if (!target)
        return -EACCES;
    struct report report = {
        .dentry = target->place.dentry,
        .slot = target->place.slot,
        .rule = RULE_ISOLATION,
        .kind = KIND_FILE,
        .operation = target->operation,
        .verdict = VERDICT_DENY,
        .severity = SEVERITY_CRITICAL,
    };
    send_report(&report);
    return -EACCES;
}

__noinline int note_change(const struct target *target)
{
    if (!target || !(target->place.state.flags & FILE_RUNS_LATER) || target->facts.type == TYPE_FOLDER)
        return 0;
    struct report report = {
        .dentry = target->place.dentry,
        .slot = target->place.slot,
        .rule = target->place.state.note_rule,
        .kind = KIND_FILE,
        .operation = target->operation,
        .verdict = VERDICT_ALLOW,
        .severity = SEVERITY_INFO,
    };
    send_report(&report);
    return 0;
}
