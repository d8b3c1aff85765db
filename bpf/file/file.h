/* What the hooks on files share. Each describes its target, gets a decision, and enforces that. */
#pragma once

#include "file/locate.h"

struct target {
    struct location place;
    struct decision decision;
};
_Static_assert(sizeof(struct target) <= 80, "a rename has two, and fills the stack that Linux 6.1 allows");

MAP(marks, INODE_STORAGE, 0, int, struct mark, BPF_F_NO_PREALLOC);

/* These take only a pointer that the verifier has followed from a hook's arguments. */
static __always_inline struct mark *find_mark(struct inode *inode)
{
    return inode ? bpf_inode_storage_get(&marks, inode, NULL, 0) : NULL;
}

static __always_inline struct mark *make_mark(struct inode *inode)
{
    return inode ? bpf_inode_storage_get(&marks, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE) : NULL;
}

static __always_inline bool mark_as_own(struct inode *inode, int slot)
{
    struct mark *mark = make_mark(inode);
    if (mark)
        mark->owner = sandbox_id(slot);
    return mark;
}

static __always_inline void mark_as_open(struct inode *inode, __u32 slot)
{
    struct mark *mark = make_mark(inode);
    if (mark)
        mark->open_to = sandbox_id(slot);
}

/* decide.bpf.c. `mark` is the file's, or NULL. */
int gather_facts(struct target *target, enum operation operation, const struct mark *mark);
/* Sets the decision, and gives its question. */
int decide(struct target *target);
/* Reports the decision if it is an event, and gives the hook's result. A question counts as answered no. */
int enforce(const struct target *target);

static __always_inline int enforce_instead(struct target *target, struct decision decision)
{
    target->decision = decision;
    return as_errno(enforce(target));
}

/*
 * The kernel takes far longer to verify the way through the cache, so rare calls are not `common`. Linux 7
 * trusts an open file's inode but not its dentry's, so the caller says which to use.
 */
static __always_inline void describe(struct target *target, int slot, struct dentry *dentry,
                                     struct inode *inode, enum operation operation, bool common)
{
    if (common)
        locate_quickly(&target->place, slot, dentry, inode);
    else
        target->place = (struct location){.dentry = (__u64)dentry, .slot = slot};
    complete_location(&target->place);
    gather_facts(target, operation, find_mark(inode));
}

/* open.bpf.c. Whether the process has the file as a standard stream, or it is its own in /proc. */
int is_own(__u64 inode, __u32 modes, int slot);

/* secret.bpf.c. False for most names, with no walk. */
int may_be_secret(__u32 slot, __u64 name);
#define HAS_SECRET_NAME(slot, dentry) may_be_secret(slot, (__u64)(dentry)->d_name.name)
/* Each gives the hook's result, and takes the file's mark. */
int begin_inside_open(struct mark *mark, __u32 slot);
int open_for_outside_writer(struct mark *mark, __u64 inode, int overwrites);

/* These two stay apart, since a rename has no stack left for the second. */
#define IS_SECRET 1
int check_history(struct target *target, struct mark *mark);
int refuse_secret(const struct target *target);

static __always_inline int judge_secret(struct target *target, struct mark *mark)
{
    int result = check_history(target, mark);
    return result == IS_SECRET ? enforce(target) : result;
}

static __always_inline int judge_reading(struct target *target, struct mark *mark)
{
    int result = check_history(target, mark);
    return result == IS_SECRET ? refuse_secret(target) : result;
}

/* vet.bpf.c. Gives an `enum hold_state`. */
int ask(const struct target *target, struct mark *mark, __u64 source, __u64 subject);
/* Each asks the decision's question and gives the hook's result. */
int check_after_write(const struct target *target, struct mark *mark, bool can_restart);
int check_replacement(const struct target *target, __u64 source, struct mark *source_mark);
/* Ends any question about a file that a sandbox is changing. False if it is sealed. */
int begin_change(struct mark *mark, __u64 dentry);

/* For an operation on a file that exists. */
static __always_inline int judge(struct target *target, struct inode *inode)
{
    return as_errno(decide(target) == QUESTION_HISTORY ? judge_secret(target, make_mark(inode))
                                                       : enforce(target));
}

/* temp.bpf.c. Zero, or -EACCES past the limit, which it reports. */
int claim_name(__u64 dentry, __u32 slot);
/* For the sandbox's own file, which it is removing. */
int drop_claim(__u64 dentry, __u32 slot);
/* For a name that somebody else is about to take. If it fails, so must the call. */
int release_claim(__u64 dentry, __u64 folder_number);

/* An overlay numbers a folder anew each time that it is read in, so there it goes by its last two names. */
#define FOLDER_NUMBER(magic, inode) ((magic) == OVERLAYFS_SUPER_MAGIC ? 0 : (inode))

static __always_inline int release_name(__u64 dentry, const struct path *folder)
{
    struct inode *inode = folder->dentry->d_inode;
    return release_claim(dentry, FOLDER_NUMBER(inode->i_sb->s_magic, inode->i_ino));
}
