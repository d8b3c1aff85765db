/* The system call that the current task is in, for the few hooks whose arguments do not tell enough. */
#pragma once

#include "shared/kernel.h"

#if defined(__TARGET_ARCH_x86)
struct pt_regs___saved {
    unsigned long orig_ax, di, si, dx, bx, cx;
} KERNEL_TYPE;

#define TS_COMPAT 0x2
#define X32_BIT 0x40000000
#define BY_MODE(native, compat, ...) (in_compat_call() ? (compat) : (native))

static __always_inline bool in_compat_call(void)
{
    return bpf_get_current_task_btf()->thread_info.status & TS_COMPAT;
}
#elif defined(__TARGET_ARCH_arm64)
struct pt_regs___saved {
    __u64 regs[31];
    __s32 syscallno;
} KERNEL_TYPE;

#define TIF_32BIT 22
#define BY_MODE(x86, x86_compat, native, compat) (in_compat_call() ? (compat) : (native))

static __always_inline bool in_compat_call(void)
{
    return bpf_get_current_task_btf()->thread_info.flags & 1 << TIF_32BIT;
}
#endif

static __always_inline __u32 pointer_width(void)
{
    return in_compat_call() ? 4 : 8;
}

/* On x86-64, i386, arm64 and arm. */
#define NR_ADD_KEY BY_MODE(248, 286, 217, 309)
#define NR_EXECVEAT BY_MODE(322, 358, 281, 387)
#define NR_OPENAT BY_MODE(257, 295, 56, 322)
#define NR_MKNOD BY_MODE(133, 14, 33, 14)
#define NR_MKNODAT BY_MODE(259, 297, 33, 324)
#define NR_KILL BY_MODE(62, 37, 129, 37)
#define NR_OPEN BY_MODE(2, 5, 56, 5)

static __always_inline struct pt_regs___saved *saved_registers(void)
{
    return (struct pt_regs___saved *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline __u32 current_call(void)
{
#if defined(__TARGET_ARCH_x86)
    return READ_KERNEL(saved_registers(), orig_ax) & ~X32_BIT;
#else
    return READ_KERNEL(saved_registers(), syscallno);
#endif
}

static __always_inline __u64 first_argument(void)
{
#if defined(__TARGET_ARCH_x86)
    return in_compat_call() ? READ_KERNEL(saved_registers(), bx) : READ_KERNEL(saved_registers(), di);
#else
    return READ_KERNEL(saved_registers(), regs[0]);
#endif
}

/* Where the caller of execve or execveat keeps its arguments. */
static __always_inline __u64 exec_arguments(void)
{
    struct pt_regs___saved *registers = saved_registers();
    bool third = current_call() == NR_EXECVEAT;
#if defined(__TARGET_ARCH_x86)
    __u64 value = third              ? READ_KERNEL(registers, dx)
                  : in_compat_call() ? READ_KERNEL(registers, cx)
                                     : READ_KERNEL(registers, si);
#else
    __u64 value = third ? READ_KERNEL(registers, regs[2]) : READ_KERNEL(registers, regs[1]);
#endif
    return in_compat_call() ? (__u32)value : value;
}
