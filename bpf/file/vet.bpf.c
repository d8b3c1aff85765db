/* Files whose verdict depends on their content. The kernel makes sure that what is vetted is what is used. */
#include "file/file.h"
#include "shared/hold.h"

static __always_inline __u32 seal_of(__u64 dentry)
{
    return READ_KERNEL((struct dentry *)dentry, d_seq.seqcount.sequence) | 1;
}

__noinline int begin_change(struct mark *mark, __u64 dentry)
{
    if (!mark)
        return true;
    mark->flagged_for = 0;
    /* An exchange, so that this and the seal cannot each miss the other. */
    if (mark->subject != QUESTION_HISTORY && mark->subject != QUESTION_WRITTEN)
        __sync_lock_test_and_set(&mark->ticket, 0);
    return read_once(mark->sealed_at) != seal_of(dentry);
}

/*
 * The supervisor reports its own refusals, with the reason. `source` names the new content, or is zero.
 * A ticket lasts as long as the `subject` stays the same.
 */
__noinline int ask(const struct target *target, struct mark *mark, __u64 source, __u64 subject)
{
    if (!target || !mark)
        return HOLD_FAILED;
    __u64 ticket = read_once(mark->ticket);
    if (!ticket || mark->subject != subject) {
        ticket = new_ticket();
        mark->subject = subject;
        mark->ticket = ticket;
    }
    struct report report = REPORT(
        target->place.slot, KIND_FILE, target->place.facts.operation, target->decision,
        .dentry = target->place.dentry, .text = (__u64)READ_KERNEL((struct dentry *)source, d_name.name),
        .text_length = READ_KERNEL((struct dentry *)source, d_name.hash_len) >> 32, .ticket = ticket,
        .number = target->place.state.vetter, .question = target->decision.question);
    int answer = ask_supervisor(&report);
    return answer == HOLD_ALLOWED && read_once(mark->ticket) != ticket ? HOLD_PENDING : answer;
}

/* The quarantine stops no reader that has the file open, such as a shell outside that is running a hook. */
static __always_inline bool is_in_use(const struct target *target)
{
    __u8 vetter = target->place.state.vetter;
    return (vetter == VETTER_GIT_LFS_HOOK || vetter == VETTER_GIT_HEAD || vetter == VETTER_GIT_CONFIG) &&
           READ_KERNEL((struct dentry *)target->place.dentry, d_inode, i_readcount.counter) > 0;
}

__noinline int check_after_write(const struct target *target, struct mark *mark, bool can_restart)
{
    struct machine *machine = the_machine();
    /* While a question is open, the reader may be the vetter. */
    if (!target || !mark || (!read_once(mark->ticket) && is_in_use(target)))
        return enforce(target);
    /* While the last write is being vetted, the question is asked under the same ticket, and waits. */
    int answer = ask(target, mark, 0, QUESTION_WRITTEN);
    if (answer == HOLD_PENDING && !can_restart)
        answer = await_in_place(mark->ticket);
    else if (answer == HOLD_PENDING)
        return restart_call();
    if (answer != HOLD_ALLOWED || is_in_use(target) ||
        __sync_val_compare_and_swap(&mark->quarantine, 0, mark->ticket) != 0)
        return enforce(target);
    __sync_fetch_and_add(&machine->quarantined, 1);
    return 0;
}

static __always_inline bool is_alone(__u64 source, const struct mark *mark)
{
    struct inode *inode = READ_KERNEL((struct dentry *)source, d_inode);
    return READ_KERNEL(inode, i_writecount.counter) <= 0 && READ_KERNEL(inode, i_nlink) == 1 &&
           !read_once(mark->tainted);
}

/* A writer counts itself before it looks for the seal, and we seal before we count, so one sees the other. */
__noinline int check_replacement(const struct target *target, __u64 source, struct mark *mark)
{
    if (!target || !mark)
        return enforce(target);
    /* A shared file never passes, but the supervisor may put a copy in its place for the restarted call. */
    bool shared = !is_alone(source, mark);
    struct dentry *dentry = (struct dentry *)target->place.dentry;
    __u64 change = hash_word((__u64)READ_KERNEL(dentry, d_parent) ^ seal_of(source),
                             READ_KERNEL(dentry, d_name.hash_len));
    /* An answer about a file that had a writer says nothing of what it holds once the writer is gone. */
    int answer = ask(target, mark, source, change ^ shared);
    if (answer == HOLD_PENDING)
        return restart_call();
    if (answer != HOLD_ALLOWED || shared)
        return answer == HOLD_REFUSED ? -EACCES : enforce(target);
    /* Audit mode lets any content land. A seal would only outlast a rename that fails. */
    if (!target->decision.error) {
        mark->ticket = 0;
        return 0;
    }
    __sync_lock_test_and_set(&mark->sealed_at, seal_of(source));
    if (is_alone(source, mark) && __sync_lock_test_and_set(&mark->ticket, 0) != 0)
        return 0;
    mark->sealed_at = 0;
    return enforce(target);
}
