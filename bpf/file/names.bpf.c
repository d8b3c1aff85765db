/* Making, removing and moving names. No file or folder may gain access by a new name. */
#include "decide_move.h"
#include "file/save.h"
#include "shared/syscall.h"

#define RENAME_EXCHANGE 0x2

static __always_inline int claim_or_release(const struct location *place, const struct path *folder)
{
    return is_claimable(place->at) ? claim_name(place->dentry, place->slot)
                                   : release_name(place->dentry, folder);
}

__noinline int is_in_mknod(void)
{
    __u32 call = current_call();
    return call == NR_MKNOD || call == NR_MKNODAT;
}

static __always_inline int create(const struct path *folder, struct dentry *dentry, enum operation operation,
                                  __u16 mode, bool trial_link)
{
    enum file_type type = FILE_TYPE(mode);
    int slot = current_sandbox();
    if (slot == OUTSIDE)
        return as_errno(release_name(number_of(dentry), folder));
    struct target target;
    describe(&target, slot, dentry, dentry->d_inode, operation, true);
    target.place.facts.type = type;
    target.place.facts.trial_link = trial_link;
    /* The open that follows vets or notes a new file's content. */
    bool left_to_open = decide(&target) || (type == TYPE_REGULAR && target.decision.verdict == VERDICT_ALLOW);
    if (!left_to_open && enforce(&target) != 0)
        return -EACCES;
    bool opens = type == TYPE_REGULAR && !is_in_mknod();
    int result = await_other_move(slot)
                     ?: opens && !target.place.at.reviewed ? await_room(slot, target.place.dentry)
                                                           : MUST_ASK;
    if (result == MUST_ASK)
        result = save_first(&target.place, CHANGE_MAKE, operation, dentry, NULL,
                            opens ? 0 : mode & S_IFMT ?: S_IFREG);
    if (result != 0)
        return as_errno(result);
    /* A file that is not in the cache yet may turn out to exist, so its claim waits for the open too. */
    return type != TYPE_REGULAR || dentry->d_hash.pprev ? as_errno(claim_or_release(&target.place, folder))
                                                        : 0;
}

SEC("lsm/path_mknod")
int BPF_PROG(guard_mknod, const struct path *folder, struct dentry *dentry, unsigned short mode)
{
    /* O_CREAT comes here before the name is looked up, and these two can make no file anyway. */
    __u64 magic = folder->dentry->d_sb->s_magic;
    if (magic == PROC_SUPER_MAGIC || magic == SYSFS_MAGIC)
        return 0;
    return create(folder, dentry, FILE_TYPE(mode) == TYPE_REGULAR ? OP_CREATE : OP_MKNOD, mode, false);
}

SEC("lsm/path_mkdir")
int BPF_PROG(guard_mkdir, const struct path *folder, struct dentry *dentry)
{
    return create(folder, dentry, OP_MKDIR, S_IFDIR, false);
}

SEC("lsm/path_symlink")
int BPF_PROG(guard_symlink, const struct path *folder, struct dentry *dentry, const char *text)
{
    return create(folder, dentry, OP_SYMLINK, S_IFLNK, start_of_text(text) == WORD(TRIAL_LINK));
}

static __always_inline int remove_name(struct dentry *dentry)
{
    int slot = current_sandbox();
    struct inode *inode = dentry->d_inode;
    if (slot == OUTSIDE || !inode)
        return 0;
    struct target target;
    describe(&target, slot, dentry, inode, OP_REMOVE, true);
    int result = as_errno(judge(&target, inode)
                              ?: save_first(&target.place, CHANGE_REMOVE, OP_REMOVE, dentry, inode, 0));
    /* Whoever has it open may go on using it. */
    if (result == 0 && target.place.at.in_temp_root && target.place.at.owned &&
        target.place.facts.type != TYPE_FOLDER && mark_as_own(inode, slot))
        drop_claim(target.place.dentry, slot);
    return result;
}

SEC("lsm/path_unlink")
int BPF_PROG(guard_unlink, const struct path *folder, struct dentry *dentry)
{
    return remove_name(dentry);
}

SEC("lsm/path_rmdir")
int BPF_PROG(guard_rmdir, const struct path *folder, struct dentry *dentry)
{
    return remove_name(dentry);
}

/* Sets the decision of the name that the step is about, and gives its question. */
__noinline int decide_move(struct target *from, struct target *to, enum move_step step)
{
    if (!from || !to)
        return QUESTION_NONE;
    struct decision decision =
        move_decide(&from->place.state, &from->place.facts, &to->place.state, &to->place.facts, step);
    (is_about_old_name(step) ? from : to)->decision = decision;
    return decision.question;
}

static __always_inline int judge_move(struct target *from, struct inode *moved, struct target *to,
                                      struct inode *replaced)
{
    /* States of two policies cannot be compared. */
    if (from->place.salt != to->place.salt)
        complete_location(&from->place);
    if (from->place.salt != to->place.salt)
        complete_location(&to->place);
    int result = from->place.salt == to->place.salt ? 0 : enforce_instead(from, MOVE_DENIED);
    to->place.facts.type = from->place.facts.type;
#pragma nounroll
    for (int step = 0; step < MOVE_STEPS && result == 0; step++) {
        struct target *target = is_about_old_name(step) ? from : to;
        int question = decide_move(from, to, step);
        if (question == QUESTION_HISTORY)
            result = judge_secret(target, make_mark(is_about_old_name(step) ? moved : replaced));
        else if (question == QUESTION_CHANGE)
            result = check_replacement(to, from->place.dentry, make_mark(moved));
        else
            result = enforce(target);
    }
    /* The sandbox could have written the same into the file that it replaces. */
    if (result == 0 && to->place.facts.harmless)
        mark_as_open(moved, to->place.slot);
    return result;
}

SEC("lsm/path_rename")
int BPF_PROG(guard_rename, const struct path *old_folder, struct dentry *old, const struct path *new_folder,
             struct dentry *new, unsigned flags)
{
    int slot = current_sandbox();
    bool exchange = flags & RENAME_EXCHANGE;
    if (slot == OUTSIDE) {
        int result = exchange ? release_name(number_of(old), old_folder) : 0;
        return as_errno(result ?: release_name(number_of(new), new_folder));
    }
    struct target from, to;
    describe(&from, slot, old, old->d_inode, OP_RENAME, true);
    describe(&to, slot, new, new->d_inode, OP_RENAME, true);
    to.place.facts.replaces = !exchange && old->d_parent == new->d_parent;
    __u8 replaced_type = to.place.facts.type;
    int result = judge_move(&from, old->d_inode, &to, new->d_inode);
    if (result == 0 && exchange) {
        to.place.facts.type = replaced_type;
        result = judge_move(&to, new->d_inode, &from, old->d_inode);
    }
    result = result ?: save_before_move(&from, old, &to, new, exchange ? CHANGE_EXCHANGE : CHANGE_RENAME);
    return as_errno(result ?: claim_or_release(&to.place, new_folder));
}

SEC("lsm/path_link")
int BPF_PROG(guard_link, struct dentry *old, const struct path *new_folder, struct dentry *new)
{
    int slot = current_sandbox();
    if (slot == OUTSIDE)
        return as_errno(release_name(number_of(new), new_folder));
    struct mark *mark = make_mark(old->d_inode);
    if (!mark)
        return -ENOMEM;
    /* The count of names goes up only later, and a rename may be vetted meanwhile. */
    __sync_fetch_and_add(&mark->tainted, 1);
    bool sealed = !begin_change(mark, number_of(old));
    struct target from, to;
    describe(&from, slot, old, old->d_inode, OP_LINK, false);
    describe(&to, slot, new, NULL, OP_LINK, false);
    int result = sealed ? enforce_instead(&from, MOVE_DENIED) : judge_move(&from, old->d_inode, &to, NULL);
    result = result ?: save_before_move(&from, old, &to, new, CHANGE_LINK);
    if (result != 0)
        __sync_fetch_and_add(&mark->tainted, -1);
    return as_errno(result ?: claim_or_release(&to.place, new_folder));
}
