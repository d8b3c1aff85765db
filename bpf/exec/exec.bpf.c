/*
 * Flags programs that the sandbox could have written, and the listed tools. The hook runs for a script and
 * again for its interpreter. A script that is only an interpreter's argument is data to it.
 */
#include "exec/command_rules.h"
#include "file/file.h"
#include "shared/syscall.h"

#define SHEBANG_BYTES 128
/* Of the files that can be mapped, only backing files have this. FMODE_BACKING itself moves between versions.
 */
#define FMODE_NOACCOUNT 0x20000000

struct backing_file {
    struct path user_path;
} KERNEL_TYPE;

struct vm_area_struct {
    struct file *vm_file;
} KERNEL_TYPE;

struct sighting {
    __u64 dentry;
    __u64 shebang;
    __u32 slot;
    __u32 rule;
    __u8 operation;
    __u8 verdict;
    __u8 severity;
};

__noinline int report_program(const struct sighting *sighting)
{
    if (!sighting)
        return -EINVAL;
    struct report report = {
        .dentry = sighting->dentry,
        .text = sighting->shebang,
        .text_length = sighting->shebang ? SHEBANG_BYTES : 0,
        .argv = sighting->operation == OP_EXEC ? exec_arguments() : 0,
        .argv_width = in_compat_call() ? 4 : 8,
        .slot = sighting->slot,
        .rule = sighting->rule,
        .kind = KIND_EXEC,
        .operation = sighting->operation,
        .verdict = sighting->verdict,
        .severity = sighting->severity,
    };
    return send_report(&report);
}

static __always_inline __u8 verdict_if_unexpected(const struct place *place)
{
    if (place->unexpected != UNEXPECTED_DENY)
        return VERDICT_FLAG;
    return place->audit && !place->unexpected_firm ? VERDICT_WOULD_DENY : VERDICT_DENY;
}

static __always_inline __u8 severity_if_unexpected(const struct place *place)
{
    if (place->unexpected != UNEXPECTED_FLAG || place->at.flags & FILE_VOLATILE)
        return SEVERITY_WARNING;
    return SEVERITY_INFO;
}

/* The rule that flags this tool by its path or by its name, or RULE_DEFAULT. */
__noinline int flagging_rule(const struct place *place)
{
    if (!place)
        return RULE_DEFAULT;
    if (place->state.flags & FILE_FLAGGED)
        return (int)place->state.note_rule;
    struct dentry *dentry = (struct dentry *)place->dentry;
    struct place by_name = {.slot = place->slot};
    locate_name(&by_name, ROOT_PROGRAMS, (__u64)READ_KERNEL(dentry, d_name.name),
                READ_KERNEL(dentry, d_name.hash_len) >> 32);
    return by_name.state.flags & FILE_FLAGGED ? (int)by_name.state.note_rule : RULE_DEFAULT;
}

SEC("lsm/bprm_check_security")
int BPF_PROG(guard_exec, struct linux_binprm *program)
{
    int slot_index = current_sandbox();
    struct slot *slot = slot_at(slot_index);
    struct file *file = program->file;
    if (!slot || !file)
        return 0;
    struct place place = {.dentry = (__u64)file->f_path.dentry, .slot = slot_index};
    struct launch launch = {.program = address_of(program),
                            .dentry = place.dentry,
                            .slot = slot_index,
                            .generation = read_once(slot->generation)};
    complete_place(&place);
    bool expected = place.at.rights & RIGHT_EXPECTED;
    launch.mark = place.state.flags & FILE_GATED ? place.state.note_rule : RULE_DEFAULT;
    launch.audit = place.audit;
    launch.must_ask = !expected && place.unexpected == UNEXPECTED_ASK;
    /* Nobody is asked about a program that is refused anyway. */
    int result = expected || verdict_if_unexpected(&place) != VERDICT_DENY ? pass_gate(&launch) : 0;
    struct sighting sighting = {.dentry = place.dentry,
                                .slot = slot_index,
                                .rule = RULE_BOUND,
                                .operation = OP_EXEC,
                                .verdict = VERDICT_DENY,
                                .severity = SEVERITY_WARNING};
    if (result == -ENOMEM)
        report_program(&sighting);
    if (result || launch.must_ask)
        return as_errno(result);
    __u32 tool_rule = flagging_rule(&place);
    if (expected && tool_rule == RULE_DEFAULT)
        return 0;

    sighting.rule = tool_rule;
    sighting.verdict = VERDICT_FLAG;
    if (program->buf[0] == '#' && program->buf[1] == '!')
        sighting.shebang = address_of(program) + bpf_core_field_offset(program->buf) + 2;
    if (!expected && (tool_rule == RULE_DEFAULT || place.unexpected != UNEXPECTED_FLAG)) {
        sighting.rule = RULE_UNEXPECTED;
        sighting.verdict = verdict_if_unexpected(&place);
        sighting.severity = severity_if_unexpected(&place);
    }
    /* Once for each program, until it is written again. */
    struct mark *mark = sighting.rule == RULE_UNEXPECTED && sighting.verdict == VERDICT_FLAG
                            ? make_mark(file->f_inode)
                            : NULL;
    if (mark && mark->flagged_for == slot->id)
        return 0;
    if (report_program(&sighting) == 0 && mark)
        mark->flagged_for = slot->id;
    return sighting.verdict == VERDICT_DENY ? -EACCES : 0;
}

/* Where unexpected programs are denied, the dynamic loader must not run them either. */
static __always_inline int map_code(struct place *place)
{
    complete_place(place);
    if (place->at.rights & RIGHT_EXPECTED || place->unexpected != UNEXPECTED_DENY)
        return 0;
    struct sighting sighting = {.dentry = place->dentry,
                                .slot = place->slot,
                                .rule = RULE_UNEXPECTED,
                                .operation = OP_MAP,
                                .verdict = verdict_if_unexpected(place),
                                .severity = SEVERITY_WARNING};
    report_program(&sighting);
    return sighting.verdict == VERDICT_DENY ? -EACCES : 0;
}

SEC("lsm/mmap_file")
int BPF_PROG(guard_mapping, struct file *file, unsigned long asked, unsigned long protection)
{
    int slot = protection & PROT_EXEC && is_given(file) && file ? current_sandbox() : OUTSIDE;
    if (slot == OUTSIDE)
        return 0;
    struct place place;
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
    struct place place = {.dentry = mapped_dentry(file), .slot = slot};
    return map_code(&place);
}
