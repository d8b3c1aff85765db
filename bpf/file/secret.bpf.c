/*
 * A file with a secret's name, such as .env, is hidden unless its content is harmless. No descriptor may
 * outlast that, so an outsider cannot write to the file in place while a sandbox has it open.
 */
#include "file/closed.h"
#include "file/file.h"
#include "file/listing.h"
#include "shared/hold.h"

#define FIRST_DESCRIPTORS 32
#define HIDDEN_NANOSECONDS (5 * 1000000000ULL)

/* A mark's `users`. Each side counts itself before it looks for the other, so one sees the other. */
#define OPENED_IN_SEVERAL 1
#define OPENED_IN(slot) (((slot) + 1) << 1)
#define OPENED_INSIDE 0xffffU
#define OPENING_OUTSIDE (OPENED_INSIDE + 1)
_Static_assert(OPENED_IN(SANDBOXES_MAX) <= OPENED_INSIDE, "room for a slot");

__noinline int may_be_secret(__u32 slot_index, __u64 name)
{
    struct slot *slot = slot_at(slot_index);
    __u64 key = slot ? PAGE_KEY(slot_index, read_once(slot->generation), 0) : 0;
    const struct file_header *header = bpf_map_lookup_elem(&pages, &key);
    __u32 start = start_of_text((const void *)name);
    return !header || MAY_BE_SECRET(header, start);
}

__noinline int begin_inside_open(struct mark *mark, __u32 slot)
{
    if (!mark)
        return -ENOMEM;
    __u32 users = __sync_fetch_and_or(&mark->users, OPENED_IN(slot));
    if (users & OPENED_INSIDE && (users & OPENED_INSIDE) != OPENED_IN(slot))
        __sync_fetch_and_or(&mark->users, OPENED_IN_SEVERAL);
    return users >= OPENING_OUTSIDE ? restart_call() : 0;
}

static __always_inline bool may_be_open_inside(__u32 users)
{
    __u32 opened = users & OPENED_INSIDE;
    return opened && (opened & OPENED_IN_SEVERAL || sandbox_id(opened / 2 - 1));
}

__noinline int open_for_outside_writer(struct mark *mark, __u64 inode, int overwrites)
{
    if (!mark)
        return 0;
    bool is_read = may_be_open_inside(__sync_fetch_and_add(&mark->users, OPENING_OUTSIDE)) &&
                   READ_KERNEL((struct inode *)inode, i_readcount.counter) > 0;
    int result = is_read ? -ETXTBSY : is_closed_to(inode, OUTSIDE, overwrites) ? -EACCES : 0;
    if (result == 0) {
        __sync_fetch_and_and(&mark->users, ~OPENED_INSIDE);
        /* What the user writes now is in no history. */
        mark->open_to = mark->closed_until = 0;
        if (mark->subject == QUESTION_HISTORY)
            mark->ticket = 0;
    }
    __sync_fetch_and_add(&mark->users, -OPENING_OUTSIDE);
    return result;
}

/* Whoever has it open may write after it was judged. The caller's own open counts already. */
static __always_inline bool has_other_writer(const struct target *target, __u64 inode)
{
    __u8 operation = target->place.facts.operation;
    return READ_KERNEL((struct inode *)inode, i_writecount.counter) >
           (operation == OP_WRITE || operation == OP_TRUNCATE);
}

/* A hook cannot turn a call to another file, so a worker changes its argument while it keeps starting again.
 */
__noinline int refuse_secret(const struct target *target)
{
    if (!target || !target->place.facts.by_writer || target->place.facts.operation != OP_READ)
        return enforce(target);
    struct decision noted = target->decision;
    noted.severity = SEVERITY_INFO;
    struct report report =
        REPORT(target->place.slot, KIND_FILE, OP_READ, noted, .dentry = target->place.dentry,
               .ticket = hash_word(bpf_get_current_pid_tgid(), target->place.dentry) | 1ULL << 63,
               .question = QUESTION_STAND_IN);
    return ask_supervisor(&report) == HOLD_PENDING ? restart_call() : enforce(target);
}

/* Gives an `enum hold_state`. */
static __always_inline int ask_of_history(struct target *target, struct mark *mark)
{
    if (!target || !mark)
        return HOLD_FAILED;
    __u64 sandbox = sandbox_id(target->place.slot);
    __u64 inode = (__u64)READ_KERNEL((struct dentry *)target->place.dentry, d_inode);
    if (mark->open_to == sandbox || is_held_for(inode, target->place.slot))
        return HOLD_ALLOWED;
    if (mark->closed_to == sandbox && bpf_ktime_get_boot_ns() < mark->closed_until)
        return HOLD_REFUSED;
    bool is_written = has_other_writer(target, inode);
    int answer = is_written ? HOLD_REFUSED : ask(target, mark, 0, QUESTION_HISTORY);
    if (answer != HOLD_PENDING)
        mark->ticket = 0;
    if (answer == HOLD_ALLOWED) {
        mark->open_to = sandbox;
    } else if (answer != HOLD_PENDING && !is_written) {
        mark->closed_to = sandbox;
        mark->closed_until = bpf_ktime_get_boot_ns() + HIDDEN_NANOSECONDS;
    }
    return answer;
}

__noinline int check_history(struct target *target, struct mark *mark)
{
    int answer = ask_of_history(target, mark);
    if (target)
        target->place.facts.harmless = answer == HOLD_ALLOWED;
    return answer == HOLD_PENDING ? restart_call() : answer == HOLD_ALLOWED ? 0 : IS_SECRET;
}

/* `ls -l` reads the list of users on the way, but keeps the folder open. */
__noinline int is_walking(__u64 folder)
{
    struct fdtable *table = READ_KERNEL((struct task_struct *)bpf_get_current_task(), files, fdt);
    struct file **files = READ_KERNEL(table, fd);
    for (int fd = 0; fd < FIRST_DESCRIPTORS; fd++) {
        struct file *file = NULL;
        bpf_probe_read_kernel(&file, sizeof(__u64), files + fd);
        /* Its position says that it has been read. */
        if ((__u64)READ_KERNEL(file, f_inode) == folder && READ_KERNEL(file, f_pos))
            return true;
    }
    __u32 thread = bpf_get_current_pid_tgid();
    const struct lister *lister = lister_of(thread);
    __u64 number = READ_KERNEL((struct inode *)folder, i_ino), missing = 0;
#pragma unroll
    for (int word = 0; word < FILTER_WORDS; word++)
        missing |= lister ? ~lister->folders[word] & FOLDER_BIT(number, word) : 1;
    return lister && lister->thread == thread && !missing;
}

SEC("lsm/inode_getattr")
int BPF_PROG(guard_stat, const struct path *path)
{
    struct dentry *dentry = path->dentry;
    int slot = is_recent_outsider() ? OUTSIDE : current_sandbox();
    if (slot == OUTSIDE || !HAS_SECRET_NAME(slot, dentry))
        return 0;
    struct inode *inode = dentry->d_inode;
    /* With no name, it is reached by a descriptor, which was judged when it was opened. */
    if (!inode || !inode->i_nlink || acts_for_kernel() || is_own(number_of(inode), FMODE_READ, slot) ||
        is_own(number_of(inode), FMODE_WRITE, slot))
        return 0;
    struct target target;
    describe(&target, slot, dentry, inode, OP_READ, false);
    if (!target.place.facts.by_writer &&
        is_walking((__u64)READ_KERNEL((struct dentry *)target.place.dentry, d_parent, d_inode)))
        return 0;
    target.decision = stat_decide(&target.place.state, &target.place.facts);
    return as_errno(target.decision.question ? judge_reading(&target, make_mark(inode)) : enforce(&target));
}
