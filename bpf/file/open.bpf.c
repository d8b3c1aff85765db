/* The ways to a file's content: opening it, being handed it, and following a link to it. */
#include <asm/fcntl.h>

#include "file/closed.h"
#include "file/listing.h"
#include "file/save.h"

#define MAP_SHARED 0x1
#define MQUEUE_MAGIC 0x19800202
#define STANDARD_STREAMS 3
/* What `judge_open` gives for a file that may be opened once a vetter watches it. */
#define VET_AFTER_WRITE 1
#define CHECKED_WHEN_WRITTEN (FILE_SECRET | FILE_VETTED | FILE_RUNS_LATER)

struct proc_inode {
    struct pid *pid;
    struct inode vfs_inode;
} KERNEL_TYPE;

static __always_inline bool is_own_process(struct inode *inode, int slot)
{
    if (READ_KERNEL(inode, i_sb, s_magic) != PROC_SUPER_MAGIC)
        return false;
    struct proc_inode *whole = (void *)((__u64)inode - bpf_core_field_offset(struct proc_inode, vfs_inode));
    struct pid *pid = READ_KERNEL(whole, pid);
    struct hlist_node *link = READ_KERNEL(pid, tasks[PIDTYPE_PID].first);
    struct task_struct *task = (void *)((__u64)link - bpf_core_field_offset(struct task_struct, pid_links));
    /* Of a process that is gone, nothing can be read. */
    return pid && (!link || sandbox_of_task(task) == slot);
}

/* /dev/stdout leads to a file that the process has open anyway, wherever that lies. */
static __always_inline bool is_own_stream(struct inode *inode, __u32 modes)
{
    struct file *files[STANDARD_STREAMS];
    bpf_probe_read_kernel(files, sizeof files,
                          READ_KERNEL((struct task_struct *)bpf_get_current_task(), files, fdt, fd));
    for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
        struct file *file = files[fd];
        if (READ_KERNEL(file, f_inode) == inode && (READ_KERNEL(file, f_mode) & modes) == modes)
            return true;
    }
    return false;
}

__noinline int is_own(__u64 inode, __u32 modes, int slot)
{
    return is_own_process((struct inode *)inode, slot) || is_own_stream((struct inode *)inode, modes);
}

static __always_inline __u32 modes_of(struct file *file)
{
    /* The access mode 3 gives neither, but allows ioctls. */
    __u32 modes = file->f_mode & (FMODE_READ | FMODE_WRITE) ?: FMODE_READ | FMODE_WRITE;
    return modes | (file->f_flags & O_TRUNC ? FMODE_WRITE : 0);
}

/* A disk holds every file, and these two filesystems hold the walls. */
static __always_inline bool is_escape(struct inode *inode, __u32 modes)
{
    if ((inode->i_mode & S_IFMT) == S_IFBLK)
        return true;
    return modes & FMODE_WRITE &&
           (inode->i_sb->s_magic == CGROUP2_SUPER_MAGIC || inode->i_sb->s_magic == BPF_FS_MAGIC);
}

/* Sets the decision, and gives its question. */
__noinline int decide_open(struct target *target, __u32 modes)
{
    if (!target)
        return QUESTION_NONE;
    target->decision =
        open_decide(&target->place.state, &target->place.facts, modes & FMODE_READ, modes & FMODE_WRITE);
    /* A file that can be read too can be mapped, and so written after it is closed and vetted. */
    if (modes & FMODE_READ && target->decision.question == QUESTION_WRITTEN)
        target->decision.question = QUESTION_NONE;
    return target->decision.question;
}

static __always_inline int outsider_opens(struct file *file, bool guards_files)
{
    struct inode *inode = file->f_inode;
    struct mark *mark = find_mark(inode);
    bool writes = file->f_mode & FMODE_WRITE;
    bool overwrites = (file->f_flags & (O_ACCMODE | O_TRUNC)) == (O_WRONLY | O_TRUNC);
    if (writes && inode->i_writecount.counter > 1)
        note_sharing(inode_digest(inode), true);
    if (writes && mark)
        return as_errno(open_for_outside_writer(mark, number_of(inode), overwrites));
    return (mark && mark->quarantine) || (guards_files && is_kept_from(inode, OUTSIDE, overwrites)) ? -EACCES
                                                                                                    : 0;
}

/* For a file that this very call has made. */
static __always_inline int adopt_new_file(struct target *target, struct file *file)
{
    struct location *place = &target->place;
    if (file->f_flags & __O_TMPFILE) {
        if (place->at.in_temp_root) {
            mark_as_own(file->f_inode, (int)place->slot);
            place->facts.owned = true;
        }
    } else if (is_claimable(place->at) && !place->facts.owned && file->f_path.dentry->d_hash.pprev) {
        place->facts.owned = true;
        return claim_name(place->dentry, place->slot);
    } else if (place->at.flags & FILE_SECRET) {
        mark_as_open(file->f_inode, place->slot);
    }
    return 0;
}

/* Most opens end here, on the cached word alone. It says yes only where open_decide would, with no event. */
static __always_inline bool is_plainly_open(union cached_state at, struct inode *inode, __u32 modes)
{
    __u8 needed = (inode->i_mode & S_IFMT) == S_IFDIR
                      ? RIGHT_LIST
                      : (modes & FMODE_READ ? RIGHT_READ : 0) | (modes & FMODE_WRITE ? RIGHT_WRITE : 0);
    return (at.rights & needed) == needed && !(at.reviewed && modes & FMODE_WRITE) &&
           !(at.flags & (modes & FMODE_WRITE ? CHECKED_WHEN_WRITTEN : FILE_SECRET));
}

static __always_inline int judge_open(struct target *target, int slot, struct file *file)
{
    struct inode *inode = file->f_inode;
    struct dentry *dentry = file->f_path.dentry;
    __u32 modes = modes_of(file);
    /* The seal is looked at first: once it is gone, the file is at its new name. */
    struct mark *written = modes & FMODE_WRITE ? find_mark(inode) : NULL;
    bool sealed = written && !begin_change(written, number_of(dentry));

    bool escapes = is_escape(inode, modes);
    if (!locate_quickly(&target->place, slot, dentry, inode))
        complete_location(&target->place);
    if (is_plainly_open(target->place.at, inode, modes) && !escapes && !sealed)
        return 0;
    /* A mapping on an overlay keeps only the file beneath open. */
    if (acts_for_kernel())
        return HAS_SECRET_NAME(slot, dentry) ? as_errno(begin_inside_open(make_mark(inode), slot)) : 0;

    complete_location(&target->place);
    gather_facts(target, OP_READ, find_mark(inode));
    bool created = file->f_mode & FMODE_CREATED;
    if ((created || file->f_flags & __O_TMPFILE) && adopt_new_file(target, file) != 0)
        return -EACCES;
    target->place.facts.creates = file->f_flags & O_CREAT;
    int question = decide_open(target, modes);
    if (escapes || sealed)
        return enforce_instead(target, ESCAPE_DENIED);
    if (question == QUESTION_HISTORY) {
        struct mark *mark = make_mark(inode);
        /* An outsider may have come and gone before this open was noted. */
        return as_errno(judge_reading(target, mark) ?: begin_inside_open(mark, slot) ?: judge_secret(target, mark));
    }
    if (question == QUESTION_WRITTEN)
        return VET_AFTER_WRITE;
    bool denied = target->decision.verdict != VERDICT_ALLOW;
    if (denied && !(target->place.at.flags & FILE_VETTED) && is_own(number_of(inode), modes, slot))
        return 0;
    /* An empty file to mount on is there now. Bubblewrap takes this error to mean just that. */
    if (denied && created && target->place.facts.nested) {
        target->place.facts.operation = OP_CREATE;
        decide(target);
        if (target->decision.verdict == VERDICT_ALLOW)
            return -EEXIST;
    }
    return as_errno(enforce(target));
}

static __always_inline int save_before_open(const struct target *target, struct file *file,
                                            enum change_kind kind, enum operation operation)
{
    struct inode *inode = file->f_inode;
    opaque(kind);
    return (inode->i_mode & S_IFMT) == S_IFREG
               ? save_first(&target->place, kind, operation, file->f_path.dentry, inode, 0)
               : 0;
}

SEC("lsm/file_open")
int BPF_PROG(guard_open, struct file *file)
{
    struct machine *machine = the_machine();
    int slot = is_recent_outsider() ? OUTSIDE : current_sandbox();
    bool guards_files = machine->quarantined;
    /* Every open on the machine pays for the way to here. */
    if (slot == OUTSIDE && !guards_files && !(file->f_mode & FMODE_WRITE))
        return 0;
    if (slot == OUTSIDE)
        return outsider_opens(file, guards_files);
    if (guards_files && is_kept_from(file->f_inode, slot, false))
        return -EACCES;
    note_listing_or_open(file->f_inode);
    struct target target;
    int result = judge_open(&target, slot, file);
    bool created = file->f_mode & FMODE_CREATED, writes = file->f_mode & FMODE_WRITE;
    if (!created && !writes && !(file->f_flags & O_TRUNC))
        return as_errno(result);
    /* A new file is there whatever becomes of the call. And nobody can read a file that is being vetted. */
    if (result == VET_AFTER_WRITE || (result != 0 && created)) {
        int saved = save_before_open(&target, file, created ? CHANGE_MAKE : CHANGE_WRITE, OP_WRITE);
        /* If it started again with O_EXCL, the call would find the file that it has just made. */
        if (result == VET_AFTER_WRITE)
            result = saved && !created
                         ? saved
                         : check_after_write(&target, make_mark(file->f_inode), !(file->f_flags & O_EXCL));
    }
    created |= (file->f_flags & __O_TMPFILE) != 0;
    enum change_kind kind =
        writes ? (created ? CHANGE_CREATE : CHANGE_OPEN) : (created ? CHANGE_MAKE : CHANGE_TRUNCATE);
    return as_errno(result ?: save_before_open(&target, file, kind, OP_WRITE));
}

SEC("lsm/file_receive")
int BPF_PROG(guard_receive, struct file *file)
{
    int slot = current_sandbox();
    __u32 modes = file->f_mode & (FMODE_READ | FMODE_WRITE);
    /* What is done with a mere path is judged when it is done. */
    if (slot == OUTSIDE || !modes)
        return 0;
    struct inode *inode = file->f_inode;
    struct target target;
    describe(&target, slot, file->f_path.dentry, inode, OP_RECEIVE, false);
    if (is_own(number_of(inode), modes, slot))
        return 0;
    /* A socket keeps the cgroup that made it, and with it that cgroup's network. */
    bool foreign = (inode->i_mode & S_IFMT) == S_IFSOCK &&
                   sandbox_of_socket(READ_KERNEL((struct socket *)file->private_data, sk)) != slot;
    if (foreign || is_escape(inode, modes))
        return enforce_instead(&target, ESCAPE_DENIED);
    struct mark *mark = find_mark(inode);
    target.place.facts.harmless =
        (mark && mark->open_to == sandbox_id(slot)) || is_held_for(number_of(inode), slot);
    decide_open(&target, modes);
    int result = target.decision.verdict == VERDICT_ALLOW ? 0 : enforce(&target);
    return as_errno(result
                        ?: modes & FMODE_WRITE ? save_before_open(&target, file, CHANGE_OPEN, OP_RECEIVE)
                                               : 0);
}

SEC("lsm/inode_follow_link")
int BPF_PROG(guard_follow, struct dentry *dentry, struct inode *inode)
{
    int slot = current_sandbox();
    if (is_kept_from(inode, slot, false))
        return -EACCES;
    if (slot == OUTSIDE || inode->i_sb->s_magic == PROC_SUPER_MAGIC)
        return 0;
    struct target target;
    if (locate_quickly(&target.place, slot, dentry, inode) &&
        !(target.place.at.flags & (FILE_DEAD_END | FILE_SECRET)))
        return 0;
    complete_location(&target.place);
    gather_facts(&target, OP_READ, NULL);
    if (may_follow_link(&target.place.state, target.place.facts.owned) || acts_for_kernel())
        return 0;
    return enforce_instead(&target, file_denial(&target.place.state, &target.place.facts));
}

/* Terminals and message queues get no hook with their name when they are made. */
SEC("lsm/inode_alloc_security")
int BPF_PROG(note_inode, struct inode *inode)
{
    __u64 magic = inode->i_sb->s_magic;
    int slot = magic == DEVPTS_SUPER_MAGIC || magic == MQUEUE_MAGIC ? current_sandbox() : OUTSIDE;
    if (slot != OUTSIDE && inode->i_sb->s_root)
        mark_as_own(inode, slot);
    return 0;
}

SEC("lsm/inode_unlink")
int BPF_PROG(guard_queue_unlink, struct inode *folder, struct dentry *dentry)
{
    int slot = folder->i_sb->s_magic == MQUEUE_MAGIC ? current_sandbox() : OUTSIDE;
    if (slot == OUTSIDE)
        return 0;
    struct target target;
    describe(&target, slot, dentry, dentry->d_inode, OP_REMOVE, false);
    return judge(&target, dentry->d_inode);
}

/* On an overlay, a mapping writes to the layer beneath, and counts as no writer of the file. */
SEC("lsm/mmap_file")
int BPF_PROG(note_mapping, struct file *file, unsigned long asked, unsigned long protection,
             unsigned long flags)
{
    if (!is_given(file) || !file || file->f_inode->i_sb->s_magic != OVERLAYFS_SUPER_MAGIC)
        return 0;
    bool writes = flags & MAP_SHARED && file->f_mode & FMODE_WRITE;
    int slot = current_sandbox();
    /* Nor does it count as a reader of what the user may yet type into it. */
    if (slot == OUTSIDE || !(writes || HAS_SECRET_NAME(slot, file->f_path.dentry)))
        return 0;
    if (may_be_closed(file->f_inode))
        change_closed_file(number_of(file->f_inode), owner_of_slot(slot), CLOSED_TAINTED | CLOSED_CHANGE, 0);
    if (!writes)
        return 0;
    note_use(slot, CHANGE_MAP, file->f_inode);
    struct mark *mark = make_mark(file->f_inode);
    if (!mark)
        return -ENOMEM;
    __sync_fetch_and_add(&mark->tainted, 1);
    return 0;
}
