/* The few kernel types and constants that the walls use. CO-RE finds each field on the running kernel. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/magic.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define ERESTARTNOINTR 513

#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define FMODE_OPENED 0x80000
#define FMODE_CREATED 0x100000
#define S_CASEFOLD 0x8000
#define SB_NOUSER 0x80000000
#define SB_KERNMOUNT 0x400000
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFLNK 0120000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define PROT_EXEC 0x4
#define PF_SIGNALED 0x400
#define PIDTYPE_PID 0
#define PIDTYPE_PGID 2

#define KERNEL_TYPE __attribute__((preserve_access_index))

/* Hides a value from the compiler, which would otherwise drop a bound that the verifier needs. */
#define opaque(variable) asm volatile("" : "+r"(variable))
/* BPF_CORE_READ would look for our own structs' fields in the kernel too, if its first argument named any. */
#define READ_KERNEL(object, ...)                                                                             \
    ({                                                                                                       \
        __typeof__(object) start = (object);                                                                 \
        BPF_CORE_READ(start, __VA_ARGS__);                                                                   \
    })
#define read_once(place) (*(const volatile __typeof__(place) *)&(place))

/* Maps are weak, not extern: libbpf 1.1 misplaces a map that is used before it is defined. */
#define MAP(name, kind, entries, key_type, value_type, flags)                                                \
    struct {                                                                                                 \
        __uint(type, BPF_MAP_TYPE_##kind);                                                                   \
        __uint(map_flags, flags);                                                                            \
        __uint(max_entries, entries);                                                                        \
        __type(key, key_type);                                                                               \
        __type(value, value_type);                                                                           \
    } name __weak SEC(".maps")

/*
 * These programs can be preempted, so scratch space is taken from an array, never per CPU. Each entry starts
 * with a word that is set while it is in use. The function gives an index, or `size` if all are taken.
 */
#define DEFINE_TAKE(function, array, size)                                                                   \
    static long function##_once(__u32 attempt, __u32 *index)                                                 \
    {                                                                                                        \
        *index = (*index + 1) % (size);                                                                      \
        __u64 *busy = bpf_map_lookup_elem(&(array), index);                                                  \
        if (busy && __sync_val_compare_and_swap(busy, 0, 1) == 0)                                            \
            return 1;                                                                                        \
        if (attempt == (size)-1)                                                                             \
            *index = (size);                                                                                 \
        return 0;                                                                                            \
    }                                                                                                        \
    __noinline int function(void)                                                                            \
    {                                                                                                        \
        __u32 index = bpf_get_smp_processor_id();                                                            \
        bpf_loop(size, function##_once, &index, 0);                                                          \
        return (int)index;                                                                                   \
    }

typedef struct {
    int counter;
} KERNEL_TYPE atomic_t;

typedef struct {
    __u32 val;
} KERNEL_TYPE kuid_t;

struct hlist_node {
    struct hlist_node *next;
} KERNEL_TYPE;

struct hlist_head {
    struct hlist_node *first;
} KERNEL_TYPE;

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
} KERNEL_TYPE;

struct seqcount {
    unsigned sequence;
} KERNEL_TYPE;

struct seqcount_spinlock {
    struct seqcount seqcount;
} KERNEL_TYPE;

struct qstr {
    __u32 hash;
    __u32 len;
    __u64 hash_len;
    const unsigned char *name;
} KERNEL_TYPE;

struct user_namespace {
    int level;
} KERNEL_TYPE;

struct file_system_type {
    const char *name;
} KERNEL_TYPE;

struct super_block {
    __u32 s_dev;
    unsigned long s_flags;
    unsigned long s_magic;
    struct dentry *s_root;
    struct file_system_type *s_type;
    struct user_namespace *s_user_ns;
} KERNEL_TYPE;

struct inode {
    unsigned short i_mode;
    kuid_t i_uid;
    unsigned i_flags;
    struct super_block *i_sb;
    unsigned long i_ino;
    unsigned i_nlink;
    long long i_size;
    atomic_t i_writecount;
    atomic_t i_readcount;
    __u32 i_generation;
} KERNEL_TYPE;

struct dentry {
    struct seqcount_spinlock d_seq;
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
} KERNEL_TYPE;

struct path {
    struct dentry *dentry;
} KERNEL_TYPE;

struct file {
    long long f_pos;
    struct path f_path;
    struct inode *f_inode;
    unsigned f_flags;
    unsigned f_mode;
    void *private_data;
} KERNEL_TYPE;

struct fs_struct {
    struct path pwd;
} KERNEL_TYPE;

struct cred {
    kuid_t uid;
    struct user_namespace *user_ns;
} KERNEL_TYPE;

struct kernfs_node {
    __u64 id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
    __u64 serial_nr;
} KERNEL_TYPE;

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
    struct cgroup *ancestors[];
} KERNEL_TYPE;

struct css_set {
    struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct mm_struct {
    struct file *exe_file;
} KERNEL_TYPE;

struct pid {
    struct hlist_head tasks[4];
} KERNEL_TYPE;

typedef struct {
    unsigned long sig[1];
} KERNEL_TYPE sigset_t;

struct sigpending {
    sigset_t signal;
} KERNEL_TYPE;

struct signal_struct {
    struct sigpending shared_pending;
    struct pid *pids[4];
} KERNEL_TYPE;

struct fdtable {
    unsigned max_fds;
    struct file **fd;
} KERNEL_TYPE;

struct files_struct {
    struct fdtable *fdt;
} KERNEL_TYPE;

struct thread_info {
    unsigned long flags;
    __u32 status;
} KERNEL_TYPE;

struct task_struct {
    struct thread_info thread_info;
    unsigned flags;
    int pid;
    int tgid;
    unsigned long jobctl;
    __u64 start_time;
    struct mm_struct *mm;
    struct task_struct *real_parent;
    struct hlist_node pid_links[4];
    const struct cred *real_cred;
    const struct cred *cred;
    struct signal_struct *signal;
    struct css_set *cgroups;
    struct fs_struct *fs;
    struct files_struct *files;
} KERNEL_TYPE;

struct sock_cgroup_data {
    struct cgroup *cgroup;
} KERNEL_TYPE;

struct sock_common {
    unsigned short skc_family;
} KERNEL_TYPE;

struct sock {
    struct sock_common __sk_common;
    struct sock_cgroup_data sk_cgrp_data;
} KERNEL_TYPE;

struct socket {
    struct sock *sk;
} KERNEL_TYPE;

/* A hook's result, in the range that newer verifiers demand. */
static __always_inline int as_errno(int result)
{
    asm volatile("if %0 s> 0 goto +1; if %0 s>= -4095 goto +1; %0 = %1" : "+w"(result) : "i"(-EPERM));
    return result;
}

/* Overlayfs reaches its layers with the mounter's credentials, after the call itself was judged. */
static __always_inline bool acts_for_kernel(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    return task->cred != task->real_cred;
}

/* The verifier allows no arithmetic on a pointer that it tracks, but a copy of its bytes is a number. */
static __always_inline __u64 address_of(const void *object)
{
    __u64 address;
    bpf_probe_read_kernel(&address, sizeof address, &object);
    return address;
}

/* The same for a pointer that is surely tracked, at less cost: the difference of two is a number. */
static __always_inline __u64 number_of(const void *object)
{
    __u64 distance = (const char *)object - (const char *)bpf_get_current_task_btf();
    opaque(distance);
    return distance + bpf_get_current_task();
}

/* The verifier takes a hook's arguments for valid pointers, and would drop a plain test as dead code. */
static __always_inline bool is_given(const void *argument)
{
    return number_of(argument) != 0;
}

/* For comparing with a WORD. */
static __always_inline __u64 start_of_text(const void *text)
{
    __u64 words[2] = {0};
    bpf_probe_read_kernel_str(words, sizeof words, text);
    return words[0];
}
