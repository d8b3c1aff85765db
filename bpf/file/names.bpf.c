/* Making, removing and moving names. No file or folder may gain access by a new name. */
#include "file/file.h"
#include "file/temp.h"

#define RENAME_EXCHANGE 0x2

/* A file that is not in the cache yet may turn out to exist, so its claim waits until it is opened. */
static __always_inline bool is_surely_new(struct dentry *dentry, __u32 mode)
{
    return type_of(mode) != TYPE_REGULAR || dentry->d_hash.pprev;
}

static __always_inline int take_name_of(const struct target *target, const struct path *folder)
{
    const struct place *place = &target->place;
    if (place->at.in_temp_root && place->at.flags & FILE_VOLATILE)
        return claim_name(place->dentry, place->slot);
    return release_name(place->dentry, folder);
}

static __always_inline int create(const struct path *folder, struct dentry *dentry, enum operation operation,
                                  __u32 mode, bool trial_link)
{
    int slot = current_sandbox();
    if (slot == OUTSIDE)
        return as_errno(release_name(number_of(dentry), folder));
    struct target target;
    aim(&target, slot, dentry, operation);
    target.facts.type = type_of(mode);
    target.facts.trial_link = trial_link;
    target.facts.placeholder = target.facts.nested;
    int answer = decide(&target);
    bool passes =
        answer == ANSWER_ALLOW || (answer != ANSWER_DENY && may_try(answer, target.place.state.vetter));
    if (!passes && refuse(&target) != 0)
        return -EACCES;
    if (operation == OP_SYMLINK)
        note_change(&target);
    return is_surely_new(dentry, mode) ? as_errno(take_name_of(&target, folder)) : 0;
}

SEC("lsm/path_mknod")
int BPF_PROG(guard_mknod, const struct path *folder, struct dentry *dentry, unsigned short mode)
{
    /* O_CREAT comes here before the name is looked up, and these two can make no file anyway. */
    __u64 magic = folder->dentry->d_sb->s_magic;
    if (magic == PROC_SUPER_MAGIC || magic == SYSFS_MAGIC)
        return 0;
    return create(folder, dentry, type_of(mode) == TYPE_REGULAR ? OP_CREATE : OP_MKNOD, mode, false);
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
    aim(&target, slot, dentry, OP_REMOVE);
    target.facts.placeholder = inode->i_size == 0;
    int result = judge(&target, inode);
    if (result != 0 || !target.place.at.in_temp_root || !target.place.at.owned ||
        target.facts.type == TYPE_FOLDER)
        return as_errno(result);
    /* Whoever has it open may go on using it. */
    if (own(inode, slot))
        drop_claim(target.place.dentry, slot);
    return 0;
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

__noinline int decide_source(const struct target *from, const struct target *to)
{
    if (!from || !to)
        return ANSWER_DENY;
    return file_decide_source(&from->place.state, &from->facts, &to->place.state, &to->facts, to->operation);
}

__noinline int refuse_move(const struct target *from)
{
    if (!from)
        return -EXDEV;
    struct report report = {
        .dentry = from->place.dentry,
        .slot = from->place.slot,
        .rule = RULE_MOVE,
        .kind = KIND_FILE,
        .operation = from->operation,
        .verdict = VERDICT_DENY,
        .severity = SEVERITY_INFO,
    };
    send_report(&report);
    return -EXDEV;
}

/* States of two policies cannot be compared. */
static __always_inline bool agree(struct target *from, struct target *to)
{
    if (from->place.salt != to->place.salt)
        complete_place(&from->place);
    if (from->place.salt != to->place.salt)
        complete_place(&to->place);
    to->facts.type = from->facts.type;
    return from->place.salt == to->place.salt;
}

static __always_inline int judge_move(struct target *from, struct inode *moved, struct target *to,
                                      struct inode *replaced, bool exchange)
{
    if (!agree(from, to))
        return refuse_move(from);
    int source = decide_source(from, to);
    int destination = decide(to);
    /* Audit mode lets no file out from under its rules, because firm ones may lie beneath. */
    if (source == ANSWER_DENY)
        return refuse(from) ?: refuse_move(from);
    if (destination == ANSWER_DENY && refuse(to) != 0)
        return -EACCES;
    if (source == ANSWER_CROSS)
        return refuse_move(from);
    int result = source == ANSWER_IF_HISTORY ? check_history(from, make_mark(moved)) : 0;
    if (result == 0 && destination == ANSWER_IF_HISTORY) {
        result = check_history(to, make_mark(replaced));
        struct mark *mark = result == 0 ? make_mark(moved) : NULL;
        if (mark)
            mark->open_to = sandbox_id(to->place.slot);
    }
    if (result == 0 && destination == ANSWER_IF_VETTED)
        result = exchange ? refuse(to) : check_replacement(to, from->place.dentry, make_mark(moved));
    return result ?: note_change(to);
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
    struct target from;
    struct target to;
    aim(&from, slot, old, OP_RENAME);
    aim(&to, slot, new, OP_RENAME);
    __u8 replaced_type = to.facts.type;
    int result = judge_move(&from, old->d_inode, &to, new->d_inode, exchange);
    if (result == 0 && exchange) {
        to.facts.type = replaced_type;
        result = judge_move(&to, new->d_inode, &from, old->d_inode, exchange);
    }
    return as_errno(result ?: take_name_of(&to, new_folder));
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
    bool sealed = !disturb(mark, number_of(old));
    struct target from;
    struct target to;
    aim_slowly(&from, slot, old, OP_LINK);
    aim_slowly(&to, slot, new, OP_LINK);
    int result = sealed ? refuse_move(&from) : judge_move(&from, old->d_inode, &to, NULL, true);
    if (result != 0)
        __sync_fetch_and_add(&mark->tainted, -1);
    return as_errno(result ?: take_name_of(&to, new_folder));
}
