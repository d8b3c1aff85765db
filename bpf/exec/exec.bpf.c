/*
 * The kernel's side of include/decide_exec.h. The hook runs for a script and again for its interpreter. A
 * script that is only an interpreter's argument is data to it.
 */
#include "exec/exec.h"

#define SHEBANG_BYTES 128
/* Of the files that can be mapped, only backing files have this. FMODE_BACKING moves between versions. */
#define FMODE_NOACCOUNT 0x20000000

struct backing_file {
    struct path user_path;
} KERNEL_TYPE;

struct vm_area_struct {
    struct file *vm_file;
} KERNEL_TYPE;

__noinline int report_exec(const struct exec_step *exec, enum operation operation)
{
    if (!exec)
        return -EINVAL;
    struct report report = REPORT(exec->slot, KIND_EXEC, operation, exec->decision, .dentry = exec->dentry,
                                  .argv = exec->words, .number = exec->words_size);
    if (operation == OP_EXEC && !exec->words_size) {
        report.argv = exec_arguments();
        report.argv_width = pointer_width();
    }
    __u64 start = exec->program + bpf_core_field_offset(struct linux_binprm, buf);
    if ((__u16)start_of_text((const void *)start) == WORD("#!")) {
        report.text = start + 2;
        report.text_length = SHEBANG_BYTES;
    }
    return send_report(&report);
}

static __always_inline void describe_program(struct exec_step *exec, struct location *place)
{
    complete_location(place);
    exec->dentry = place->dentry;
    exec->slot = place->slot;
    exec->mark = command_mark_of(&place->state);
    exec->facts = (struct program_facts){RULE_DEFAULT,       place->at.flags,   place->at.rights,
                                         place->facts.audit, place->unexpected, place->unexpected_firm};
}

__noinline int find_tool_rule(const struct location *place)
{
    if (!place)
        return RULE_DEFAULT;
    struct dentry *dentry = (struct dentry *)place->dentry;
    struct location by_name = {.slot = place->slot};
    locate_name(&by_name, ROOT_PROGRAMS, (__u64)READ_KERNEL(dentry, d_name.name),
                READ_KERNEL(dentry, d_name.hash_len) >> 32);
    return (int)tool_rule_of(&place->state, &by_name.state);
}

SEC("lsm/bprm_check_security")
int BPF_PROG(guard_exec, struct linux_binprm *program)
{
    int slot_index = current_sandbox();
    struct slot *slot = slot_at(slot_index);
    struct file *file = program->file;
    if (!slot || !file)
        return 0;
    struct exec_step exec = {.program = address_of(program), .generation = read_once(slot->generation)};
    struct location place = {.dentry = (__u64)file->f_path.dentry, .slot = slot_index};
    describe_program(&exec, &place);
    exec.facts.tool_rule = find_tool_rule(&place);
    exec.decision = exec_decide(&exec.facts, ALLOWED);
    int result = apply_command_rules(&exec);
    if (result != 0 || !is_event(exec.decision))
        return as_errno(result);

    bool once = exec.decision.rule == RULE_UNEXPECTED && exec.decision.verdict == VERDICT_FLAG;
    struct mark *mark = once ? make_mark(file->f_inode) : NULL;
    if (mark && mark->flagged_for == slot->id)
        return 0;
    if (report_exec(&exec, OP_EXEC) == 0 && mark)
        mark->flagged_for = slot->id;
    return as_errno(-exec.decision.error);
}

static __always_inline int map_code(struct location *place)
{
    struct exec_step exec = {0};
    describe_program(&exec, place);
    exec.decision = mapping_decide(&exec.facts);
    if (is_event(exec.decision))
        report_exec(&exec, OP_MAP);
    return as_errno(-exec.decision.error);
}

SEC("lsm/mmap_file")
int BPF_PROG(guard_mapping, struct file *file, unsigned long asked, unsigned long protection)
{
    int slot = protection & PROT_EXEC && is_given(file) && file ? current_sandbox() : OUTSIDE;
    if (slot == OUTSIDE)
        return 0;
    struct location place;
    if (locate_quickly(&place, slot, file->f_path.dentry, file->f_inode) && place.at.rights & RIGHT_EXPECTED)
        return 0;
    return map_code(&place);
}

/* Since Linux 6.7, a mapping on an overlay holds the layer's file, with the overlay's path beside it. */
static __always_inline __u64 mapped_dentry(struct file *file)
{
    struct backing_file *backing = (struct backing_file *)address_of(file);
    if (bpf_core_field_exists(backing->user_path) && file->f_mode & FMODE_NOACCOUNT)
        return (__u64)READ_KERNEL(backing, user_path.dentry);
    return (__u64)file->f_path.dentry;
}

SEC("lsm/file_mprotect")
int BPF_PROG(guard_mprotect, struct vm_area_struct *area, unsigned long asked, unsigned long protection)
{
    struct file *file = area->vm_file;
    int slot = protection & PROT_EXEC && is_given(file) && file ? current_sandbox() : OUTSIDE;
    if (slot == OUTSIDE)
        return 0;
    struct location place = {.dentry = mapped_dentry(file), .slot = slot};
    return map_code(&place);
}
