/* The kernel's side of include/decide_file.h: the facts that it asks for, and the report. */
#include "file/file.h"

__noinline int gather_facts(struct target *target, enum operation operation, const struct mark *mark)
{
    if (!target)
        return 0;
    struct location *place = &target->place;
    struct inode *inode = READ_KERNEL((struct dentry *)place->dentry, d_inode);
    __u32 mode = READ_KERNEL(inode, i_mode);
    target->decision = ALLOWED;
    place->facts = (struct file_facts){
        .operation = operation,
        .type = FILE_TYPE(mode),
        .audit = place->facts.audit,
        .missing = !inode,
        .empty = READ_KERNEL(inode, i_size) == 0,
        .owned = place->at.owned || (is_claimable(place->at) && !inode),
        .nested = bpf_get_current_task_btf()->cred->user_ns->level > 0,
    };
    if (has_own_writer(&place->state)) {
        struct task_struct *task = (struct task_struct *)bpf_get_current_task();
        __u64 program = start_of_text(READ_KERNEL(task, mm, exe_file, f_path.dentry, d_name.name));
        place->facts.by_writer = is_writer_of(&place->state, program);
    }
    if (mark && mark->owner == sandbox_id(place->slot)) {
        place->facts.owned = true;
        if (!(place->at.flags & FILE_VOLATILE))
            place->state.owned_rights |= RIGHT_READ | RIGHT_WRITE | RIGHT_METADATA;
    }
    return 0;
}

__noinline int decide(struct target *target)
{
    if (!target)
        return QUESTION_NONE;
    target->decision = file_decide(&target->place.state, &target->place.facts);
    return target->decision.question;
}

__noinline int enforce(const struct target *target)
{
    if (!target)
        return -EACCES;
    __u8 operation = target->place.facts.operation;
    if (is_event(target->decision))
        send_report(&REPORT(target->place.slot, operation == OP_CONNECT ? KIND_SOCKET : KIND_FILE, operation,
                            target->decision, .dentry = target->place.dentry));
    return -target->decision.error;
}
