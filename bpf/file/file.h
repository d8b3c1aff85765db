/* The one decision behind every hook on files. */
#pragma once

#include "file/locate.h"
#include "file/marks.h"
#include "file_access.h"

struct target {
    struct place place;
    struct file_facts facts;
    __u8 operation;
};

static __always_inline __u8 type_of(__u32 mode)
{
    mode &= S_IFMT;
    /* mknod takes zero for a regular file. */
    return mode == S_IFREG || mode == 0 ? TYPE_REGULAR
           : mode == S_IFDIR            ? TYPE_FOLDER
           : mode == S_IFLNK            ? TYPE_LINK
                                        : TYPE_SPECIAL;
}

static __always_inline bool own(struct inode *inode, int slot)
{
    struct mark *mark = make_mark(inode);
    if (mark)
        mark->owner = sandbox_id(slot);
    return mark;
}

int gather_facts(struct target *target, const struct mark *mark);

/* `mark` is the file's, or NULL. */
static __always_inline void survey(struct target *target, const struct mark *mark)
{
    complete_place(&target->place);
    gather_facts(target, mark);
}

/* For rare calls. The kernel takes far less time to verify this than the next. */
static __always_inline void aim_slowly(struct target *target, int slot, struct dentry *dentry,
                                       enum operation operation)
{
    *target = (struct target){.place = {.dentry = (__u64)dentry, .slot = slot}, .operation = operation};
    survey(target, find_mark(dentry->d_inode));
}

/* Linux 7 trusts an open file's inode, but not its dentry's. */
static __always_inline void aim_at_open(struct target *target, int slot, struct file *file,
                                        enum operation operation)
{
    *target = (struct target){.place = {.dentry = (__u64)file->f_path.dentry, .slot = slot},
                              .operation = operation};
    survey(target, find_mark(file->f_inode));
}

static __always_inline void aim(struct target *target, int slot, struct dentry *dentry,
                                enum operation operation)
{
    locate_quickly(&target->place, slot, dentry, dentry->d_inode);
    target->operation = operation;
    survey(target, find_mark(dentry->d_inode));
}

/* Gives an `enum file_answer`. */
int decide(const struct target *target);
/* Reports it, and gives the hook's result, which in audit mode may be zero. */
int refuse(const struct target *target);
/* The same for a way out that no policy opens. */
int refuse_escape(const struct target *target);
/* Reports a change that is allowed, if the file is of a kind that runs later. Gives zero. */
int note_change(const struct target *target);

/* file_vet.bpf.c. Each gives the hook's result, and takes the mark of the file in question. */
int check_history(const struct target *target, struct mark *mark);
int check_pointer(const struct target *target, struct mark *mark, bool can_restart);
int check_replacement(const struct target *target, __u64 source, struct mark *source_mark);
/* Ends any question about a file that a sandbox is changing. False if it is sealed. */
int disturb(struct mark *mark, __u64 dentry);
int may_try(int answer, int vetter);

/* For an operation on a file that exists. */
static __always_inline int judge(struct target *target, struct inode *inode)
{
    int answer = decide(target);
    if (answer == ANSWER_IF_HISTORY)
        return check_history(target, make_mark(inode));
    return answer == ANSWER_ALLOW ? 0 : refuse(target);
}
