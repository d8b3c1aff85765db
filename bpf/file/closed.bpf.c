/* The list of closed files, and the program through which holders read and change it. */
#include "file/closed.h"

#include "hash.h"

/* The hook that closes a new file cannot fail its call, so there must be room beforehand. */
#define SPARE_ENTRIES 1024

MAP(closed_files, HASH, CLOSED_FILES_MAX, struct closed_key, struct closed_file, 0);
/* From a thread and the name that it is making, to an owner. */
MAP(expected_files, LRU_HASH, SPARE_ENTRIES, __u64, __u64, 0);
MAP(holder_threads, LRU_HASH, 2 * SANDBOXES_MAX, __u64, __u64, 0);

static __always_inline void read_key(struct closed_key *key, __u64 address)
{
    struct inode *inode = (struct inode *)address;
    *key = (struct closed_key){READ_KERNEL(inode, i_ino), READ_KERNEL(inode, i_sb, s_dev),
                               READ_KERNEL(inode, i_generation)};
}

static __always_inline void add_to(__u32 index, int amount)
{
    __s32 *count = closed_count(index);
    if (count)
        __sync_fetch_and_add(count, amount);
}

static __always_inline void count_file(const struct closed_key *key, int amount)
{
    add_to((__u32)key->inode % CLOSED_CELLS, amount);
    add_to(ALL_CLOSED, amount);
    __sync_fetch_and_add(&the_machine()->quarantined, amount);
}

static __always_inline __u64 this_thread(void)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    return hash_word(bpf_get_current_pid_tgid(), READ_KERNEL(task, start_time));
}

/* Else one user could keep anybody's file from everybody. */
static __always_inline bool acts_for(__u32 user)
{
    __u32 caller = bpf_get_current_uid_gid();
    return caller == user || caller == 0;
}

static __always_inline int writers_of(__u64 inode)
{
    return READ_KERNEL((struct inode *)inode, i_writecount.counter);
}

/* Whoever counts a change after this sees that the entry is dead. */
static __always_inline bool lift(const struct closed_key *key, struct closed_file *file, __u64 state)
{
    if (state & CLOSED_DEAD || __sync_val_compare_and_swap(&file->state, state, state | CLOSED_DEAD) != state)
        return false;
    if (bpf_map_delete_elem(&closed_files, key) == 0)
        count_file(key, -1);
    return true;
}

/* A mapping on an overlay, or another name, would let the sandbox go on changing it. A descriptor from its
 * earlier name would show what the outsider writes. */
static __always_inline bool has_one_user(__u64 address, __u64 state)
{
    struct inode *inode = (struct inode *)address;
    bool may_be_in_use =
        READ_KERNEL(inode, i_sb, s_magic) == OVERLAYFS_SUPER_MAGIC || READ_KERNEL(inode, i_readcount.counter);
    return !(state & CLOSED_LINKED) && writers_of(address) == 1 && READ_KERNEL(inode, i_nlink) == 1 &&
           !(state & CLOSED_TAINTED && may_be_in_use);
}

static __always_inline bool is_unused_but_for_one_writer(__u64 address)
{
    struct inode *inode = (struct inode *)address;
    return writers_of(address) == 1 && !READ_KERNEL(inode, i_readcount.counter) &&
           READ_KERNEL(inode, i_nlink) == 1 && READ_KERNEL(inode, i_sb, s_magic) != OVERLAYFS_SUPER_MAGIC;
}

__noinline int is_closed_to(__u64 inode, int slot, int overwrites)
{
    struct closed_key key;
    read_key(&key, inode);
    struct closed_file *file = bpf_map_lookup_elem(&closed_files, &key);
    if (!file)
        return false;
    __u64 state = read_once(file->state);
    if (slot != OUTSIDE)
        return file->owner != owner_of_slot(slot) && !(state & CLOSED_OVERWRITTEN);
    key.inode = this_thread();
    if (bpf_map_lookup_elem(&holder_threads, &key.inode) && acts_for(file->user))
        return false;
    /* Until its writer is done, it may still have the old content. */
    if (state & CLOSED_OVERWRITTEN)
        return writers_of(inode) > overwrites;
    return !overwrites || !has_one_user(inode, state) ||
           __sync_val_compare_and_swap(&file->state, state, state | CLOSED_OVERWRITTEN) != state;
}

__noinline int is_held_for(__u64 inode, __u32 slot)
{
    struct closed_key key;
    read_key(&key, inode);
    struct closed_file *file = bpf_map_lookup_elem(&closed_files, &key);
    return file && file->owner == owner_of_slot(slot) &&
           !(read_once(file->state) & (CLOSED_OVERWRITTEN | CLOSED_DEAD));
}

__noinline int change_closed_file(__u64 inode, __u64 owner, __u64 state, __u64 refused)
{
    struct closed_key key;
    read_key(&key, inode);
    struct closed_file *file = bpf_map_lookup_elem(&closed_files, &key);
    if (!file)
        return EAGAIN;
    if (file->owner != owner)
        return EBUSY;
    /* No outsider can have opened it since it was closed. */
    if (refused & BY_WRITER && is_unused_but_for_one_writer(inode))
        __sync_fetch_and_and(&file->state, ~(__u64)CLOSED_SHARED);
    __sync_fetch_and_or(&file->state, state & (CLOSED_CHANGE - 1));
    __u64 old = __sync_fetch_and_add(&file->state, state & CLOSED_CHANGE);
    /* The entry's memory may have gone to another file meanwhile. */
    return old & (refused | CLOSED_OVERWRITTEN | CLOSED_DEAD) ||
                   bpf_map_lookup_elem(&closed_files, &key) != file
               ? EAGAIN
               : 0;
}

/* EEXIST if it has an entry that counts. */
__noinline int add_closed_file(__u64 inode, __u64 owner, __u64 state)
{
    struct closed_key key;
    read_key(&key, inode);
    struct closed_file *old = bpf_map_lookup_elem(&closed_files, &key);
    __u64 old_state = old ? read_once(old->state) : 0;
    if (old && !(old_state & CLOSED_OVERWRITTEN && lift(&key, old, old_state)))
        return EEXIST;
    /* The count starts anywhere, so that a state that was read earlier does not match a new entry. */
    struct closed_file file = {owner, state + (__u64)bpf_get_prandom_u32() * CLOSED_CHANGE,
                               READ_KERNEL((struct inode *)inode, i_uid.val)};
    count_file(&key, 1);
    int result = (int)bpf_map_update_elem(&closed_files, &key, &file, BPF_NOEXIST);
    if (result < 0)
        count_file(&key, -1);
    return result == 0 ? 0 : result == -EEXIST ? EEXIST : ENOSPC;
}

static __always_inline bool has_room(void)
{
    __s32 *count = closed_count(ALL_CLOSED);
    return count && *count < CLOSED_FILES_MAX - SPARE_ENTRIES;
}

__noinline int may_close(__u64 inode)
{
    return !acts_for(READ_KERNEL((struct inode *)inode, i_uid.val)) ? EXDEV : has_room() ? 0 : ENOSPC;
}

__noinline int close_file(__u64 inode, __u64 owner, __u64 state)
{
    int result = may_close(inode) ?: add_closed_file(inode, owner, state);
    return result == EEXIST ? change_closed_file(inode, owner, state | CLOSED_CHANGE, 0) : result;
}

static __always_inline __u64 expectation(__u64 address)
{
    struct dentry *dentry = (struct dentry *)address;
    return hash_word(this_thread() + (__u64)READ_KERNEL(dentry, d_parent),
                     READ_KERNEL(dentry, d_name.hash_len));
}

__noinline int close_when_made(__u64 dentry, __u64 owner)
{
    __u64 key = expectation(dentry);
    if (!has_room())
        return ENOSPC;
    int result = (int)bpf_map_update_elem(&expected_files, &key, &owner, BPF_NOEXIST);
    if (result == 0)
        add_to(ALL_EXPECTED, 1);
    return result == 0 || result == -EEXIST ? 0 : ENOSPC;
}

/* It comes before the name leads to the file. */
SEC("lsm/d_instantiate")
int BPF_PROG(close_new_file, struct dentry *dentry, struct inode *inode)
{
    __s32 *count = closed_count(ALL_EXPECTED);
    if (!count || !*count || !is_given(inode))
        return 0;
    __u64 key = expectation(number_of(dentry)), *owner = bpf_map_lookup_elem(&expected_files, &key);
    if (!owner)
        return 0;
    if ((inode->i_mode & S_IFMT) != S_IFDIR)
        add_closed_file(number_of(inode), *owner, 0);
    if (bpf_map_delete_elem(&expected_files, &key) == 0)
        add_to(ALL_EXPECTED, -1);
    return 0;
}

/* Its number may go to another file. */
SEC("lsm/inode_free_security")
int BPF_PROG(forget_closed_file, struct inode *inode)
{
    if (inode->i_nlink || !may_be_closed(inode))
        return 0;
    struct closed_key key;
    read_key(&key, number_of(inode));
    if (bpf_map_delete_elem(&closed_files, &key) == 0)
        count_file(&key, -1);
    return 0;
}

/* A program that reads a link can follow it by itself. */
SEC("lsm/inode_readlink")
int BPF_PROG(guard_readlink, struct dentry *dentry)
{
    struct inode *inode = dentry->d_inode;
    return inode && may_be_closed(inode) && is_closed_to(number_of(inode), current_sandbox(), false) ? -EACCES
                                                                                                     : 0;
}

static __always_inline __u64 inode_of_descriptor(__u32 fd)
{
    struct fdtable *table = READ_KERNEL((struct task_struct *)bpf_get_current_task(), files, fdt);
    struct file *file = NULL;
    if (fd < READ_KERNEL(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(__u64), READ_KERNEL(table, fd) + fd);
    return (__u64)READ_KERNEL(file, f_inode);
}

static long lift_if_owned(void *map, const struct closed_key *key, struct closed_file *file,
                          const __u64 *owner)
{
    if (file->owner == *owner && acts_for(file->user))
        lift(key, file, read_once(file->state));
    return 0;
}

/* The state is read before the writers, since a writer is counted before it changes the state. */
static __always_inline int read_closure(struct closing_request *request, __u64 inode)
{
    struct closed_key key;
    read_key(&key, inode);
    struct closed_file *file = bpf_map_lookup_elem(&closed_files, &key);
    __u64 state = file ? read_once(file->state) : CLOSED_DEAD;
    if (!file || state & (CLOSED_DEAD | CLOSED_OVERWRITTEN))
        return ENOENT;
    request->key.inode = key.inode;
    request->key.device = key.device;
    request->key.generation = key.generation;
    request->state = state;
    request->has_writers = writers_of(inode) > 0;
    return file->owner == request->owner ? 0 : EBUSY;
}

static __always_inline int lift_unchanged(const struct closing_request *request)
{
    struct closed_key key = {request->key.inode, request->key.device, request->key.generation};
    struct closed_file *file = bpf_map_lookup_elem(&closed_files, &key);
    if (!file)
        return ENOENT;
    __u64 state = read_once(file->state);
    return file->owner == request->owner && acts_for(file->user) &&
                   state / CLOSED_CHANGE == request->state / CLOSED_CHANGE && lift(&key, file, state)
               ? 0
               : EAGAIN;
}

SEC("syscall")
int control_closing(struct closing_request *request)
{
    __u64 thread = this_thread(), owner = request->owner;
    if (!bpf_map_lookup_elem(&holder_threads, &thread))
        bpf_map_update_elem(&holder_threads, &thread, &owner, BPF_ANY);
    if (request->step == CLOSING_SWEEP)
        bpf_for_each_map_elem(&closed_files, lift_if_owned, &owner, 0);
    if (request->step == CLOSING_LIFT)
        return lift_unchanged(request);
    if (request->step != CLOSING_READ && request->step != CLOSING_ADD)
        return 0;
    __u64 inode = inode_of_descriptor(request->fd);
    return !inode ? EBADF
           : request->step == CLOSING_READ
               ? read_closure(request, inode)
               : close_file(inode, owner, request->state & (CLOSED_SHARED | CLOSED_TAINTED));
}
