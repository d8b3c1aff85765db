/* The kernel's services that reach past a sandbox, or round its walls. */
#include <linux/capability.h>
#include <linux/mount.h>
#include <linux/sched.h>

#include "process/process.h"
#include "shared/syscall.h"

#define CAP_OPT_NOAUDIT 0x2
#define KEY_CALLS 3

/* What a container's root needs to manage its own files and processes. */
#define KEPT_CAPABILITIES                                                                                    \
    (1ULL << CAP_CHOWN | 1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_DAC_READ_SEARCH | 1ULL << CAP_FOWNER |       \
     1ULL << CAP_FSETID | 1ULL << CAP_KILL | 1ULL << CAP_SETGID | 1ULL << CAP_SETUID | 1ULL << CAP_SETPCAP | \
     1ULL << CAP_NET_BIND_SERVICE | 1ULL << CAP_IPC_LOCK | 1ULL << CAP_SYS_CHROOT)

struct fs_context {
    struct file_system_type *fs_type;
} KERNEL_TYPE;

static __always_inline int forbid(enum way way, enum severity severity)
{
    int slot = current_sandbox();
    return slot == OUTSIDE ? 0 : as_errno(refuse_use(slot, OP_USE, severity, way));
}

SEC("lsm/task_alloc")
int BPF_PROG(guard_clone, struct task_struct *task, unsigned long flags)
{
    return flags & CLONE_INTO_CGROUP ? forbid(WAY_CGROUP, SEVERITY_CRITICAL) : 0;
}

/* Runtimes try it at every start, and fall back when it seems not to exist. */
SEC("lsm/inode_init_security_anon")
int BPF_PROG(guard_io_uring, struct inode *inode, const struct qstr *name)
{
    return start_of_text(name->name) == WORD("[io_urin") && forbid(WAY_IO_URING, SEVERITY_INFO) ? -ENOSYS : 0;
}

/* A core dump can start a helper outside, whatever the limit on its size. Its first step is this. */
SEC("lsm/cred_prepare")
int BPF_PROG(guard_core_dump)
{
    return bpf_get_current_task_btf()->flags & PF_SIGNALED && current_sandbox() != OUTSIDE ? -ENOMEM : 0;
}

SEC("lsm/bpf")
int BPF_PROG(guard_bpf)
{
    return forbid(WAY_BPF, SEVERITY_CRITICAL);
}

SEC("lsm/perf_event_open")
int BPF_PROG(guard_perf)
{
    return forbid(WAY_PERF, SEVERITY_WARNING);
}

/* Encrypted and network filesystems look keys up for the task, and that must go on working. */
SEC("lsm/key_permission")
int BPF_PROG(guard_keyring)
{
    return current_call() - NR_ADD_KEY < KEY_CALLS ? forbid(WAY_KEYRING, SEVERITY_CRITICAL) : 0;
}

/* `run` leaves no capability, but a cgroup that was attached may have them all. */
SEC("lsm/capable")
int BPF_PROG(guard_capability, const struct cred *cred, struct user_namespace *namespace, int capability,
             unsigned options)
{
    if (KEPT_CAPABILITIES >> (capability & 63) & 1 || namespace->level > 0 ||
        cred != bpf_get_current_task_btf()->real_cred)
        return 0;
    if (options & CAP_OPT_NOAUDIT)
        return current_sandbox() == OUTSIDE ? 0 : -EPERM;
    return forbid(WAY_CAPABILITY, SEVERITY_WARNING);
}

/* Other filesystems could show a file under another name, as overlay does, or hold the cgroup tree. */
__noinline int judge_mount(__u64 type, int overlay_only)
{
    int slot = current_sandbox();
    if (slot == OUTSIDE)
        return 0;
    __u64 text[2] = {0};
    long size = bpf_probe_read_kernel_str(text, sizeof text, (const void *)type);
    __u64 name = text[0];
    bool listed = name == WORD("tmpfs") || name == WORD("proc") || name == WORD("devpts") ||
                  name == WORD("sysfs") || name == WORD("mqueue");
    if (overlay_only ? name != WORD("overlay") : listed)
        return 0;
    send_report(&REPORT(slot, KIND_PROCESS, OP_MOUNT, ESCAPE_DENIED, .text = type,
                        .text_length = size > 0 ? size - 1 : 0));
    return -EPERM;
}

SEC("lsm/sb_kern_mount")
int BPF_PROG(guard_filesystem, const struct super_block *super)
{
    return as_errno(judge_mount((__u64)READ_KERNEL(super, s_type, name), false));
}

/* Overlay empties its work folder before the hook above is called, so it is stopped at its options. */
SEC("lsm/sb_mount")
int BPF_PROG(guard_mount, const char *device, const struct path *point, const char *type, unsigned long flags)
{
    return flags & (MS_BIND | MS_REMOUNT) ? 0 : as_errno(judge_mount((__u64)type, true));
}

SEC("lsm/fs_context_parse_param")
int BPF_PROG(guard_mount_option, struct fs_context *context)
{
    return as_errno(judge_mount((__u64)READ_KERNEL(context, fs_type, name), true));
}

static __always_inline int use_ipc(const void *object)
{
    int slot = object ? current_sandbox() : OUTSIDE;
    struct label *label = slot == OUTSIDE ? NULL : find_label(address_of(object));
    if (slot == OUTSIDE || (label && (int)label->slot == slot))
        return 0;
    return as_errno(refuse_use(slot, OP_USE, SEVERITY_CRITICAL, WAY_IPC));
}

SEC("lsm/ipc_permission")
int BPF_PROG(guard_ipc, void *object)
{
    return use_ipc(object);
}

/* Removing an object or changing its owner does not pass the hook above. */
#define GUARD_IPC(allocation, control)                                                                       \
    SEC("lsm/" #allocation)                                                                                  \
    int BPF_PROG(note_##allocation, void *object)                                                            \
    {                                                                                                        \
        return put_label(address_of(object)) ? -ENOSPC : 0;                                                  \
    }                                                                                                        \
    SEC("lsm/" #control)                                                                                     \
    int BPF_PROG(guard_##control, void *object)                                                              \
    {                                                                                                        \
        return use_ipc((const void *)address_of(object));                                                    \
    }

GUARD_IPC(shm_alloc_security, shm_shmctl)
GUARD_IPC(sem_alloc_security, sem_semctl)
GUARD_IPC(msg_queue_alloc_security, msg_queue_msgctl)
