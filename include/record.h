/* What the kernel programs tell the supervisor, through the ring buffer. */
#pragma once

#include <linux/types.h>

#include "bounds.h"

enum event_kind {
    KIND_FILE,
    KIND_NET,
    KIND_DNS,
    KIND_SOCKET,
    KIND_EXEC,
    KIND_PROCESS,
    KIND_SANDBOX,
    KIND_POLICY,
    KIND_LOST,
    KIND_COUNT,
};

enum verdict {
    VERDICT_ALLOW,
    VERDICT_DENY,
    VERDICT_WOULD_DENY,
    VERDICT_FLAG,
    VERDICT_ASK,
    VERDICT_COUNT,
};

enum severity {
    SEVERITY_INFO,
    SEVERITY_NOTICE,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
    SEVERITY_COUNT,
};

/* Each constant with its name in events. Append only: the ring outlives an upgrade of the daemon. */
#define OPERATIONS(X)                                                                                        \
    X(OP_READ, "read")                                                                                       \
    X(OP_WRITE, "write")                                                                                     \
    X(OP_CREATE, "create")                                                                                   \
    X(OP_MKDIR, "mkdir")                                                                                     \
    X(OP_MKNOD, "mknod")                                                                                     \
    X(OP_SYMLINK, "symlink")                                                                                 \
    X(OP_LINK, "link")                                                                                       \
    X(OP_RENAME, "rename")                                                                                   \
    X(OP_REMOVE, "remove")                                                                                   \
    X(OP_TRUNCATE, "truncate")                                                                               \
    X(OP_CHMOD, "chmod")                                                                                     \
    X(OP_CHOWN, "chown")                                                                                     \
    X(OP_UTIMES, "utimes")                                                                                   \
    X(OP_XATTR, "xattr")                                                                                     \
    X(OP_IOCTL, "ioctl")                                                                                     \
    X(OP_EXEC, "exec")                                                                                       \
    X(OP_MAP, "map")                                                                                         \
    X(OP_CONNECT, "connect")                                                                                 \
    X(OP_SEND, "send")                                                                                       \
    X(OP_ACCEPT, "accept")                                                                                   \
    X(OP_RECEIVE, "receive")                                                                                 \
    X(OP_RESOLVE, "resolve")                                                                                 \
    X(OP_UPLOAD, "upload")                                                                                   \
    X(OP_SIGNAL, "signal")                                                                                   \
    X(OP_TRACE, "trace")                                                                                     \
    X(OP_ADJUST, "adjust")                                                                                   \
    X(OP_MOUNT, "mount")                                                                                     \
    X(OP_USE, "use")                                                                                         \
    X(OP_FAIL, "fail")

#define OPERATION_CONSTANT(constant, name) constant,
enum operation {
    OPERATIONS(OPERATION_CONSTANT) OP_COUNT
};

/* A record's rule is an index into the policy's rules, or one of these. */
enum fixed_rule {
    RULE_FIXED_FIRST = 0x7fffff00,
    RULE_DEFAULT = RULE_FIXED_FIRST, /* "default": nothing grants it */
    RULE_ISOLATION,                  /* "builtin:isolation": a way out that no policy opens */
    RULE_MOVE,                       /* "builtin:move": the new name would give more access */
    RULE_BOUND,                      /* "builtin:bound": past a limit, so it could not be judged */
    RULE_UNEXPECTED,                 /* "builtin:unexpected" */
    RULE_SERVER_NAME,                /* "builtin:server-name": a connection names a host that is not listed */
    RULE_UPLOAD,                     /* "limits.upload" */
    RULE_UNREADABLE,                 /* "builtin:unreadable": a connection hides which host it is for */
    RULE_UNDO_SIZE,                  /* "undo.size" */
    RULE_UNDO_DISK,                  /* "builtin:undo-disk": the store's disk is full */
    RULE_UNDO_FAILED,  /* "builtin:undo-failed": no saver answered, or it could not read the file */
    RULE_LOST_HISTORY, /* "builtin:git-history": a repository was removed */
    RULE_LOST_TREE,    /* "builtin:mass-removal": half of the workspace was */
    RULE_HELD,         /* "builtin:held-back": new content waits for review */
    RULE_HELD_IN_GIT,  /* "builtin:unreviewed-in-git": such content has reached a commit or the index */
    RULE_HOLD_FAILED,  /* "builtin:hold-failed": it could not be held back, so it was refused */
};

/* The target of an OP_USE or OP_IOCTL record about a process, which `number` holds. Append only. */
#define WAYS(X)                                                                                              \
    X(WAY_TERMINAL, "terminal input")                                                                        \
    X(WAY_CGROUP, "cgroup")                                                                                  \
    X(WAY_IO_URING, "io_uring")                                                                              \
    X(WAY_BPF, "bpf")                                                                                        \
    X(WAY_PERF, "perf events")                                                                               \
    X(WAY_KEYRING, "keyring")                                                                                \
    X(WAY_IPC, "System V IPC")                                                                               \
    X(WAY_CAPABILITY, "capability")                                                                          \
    X(WAY_HANDLE, "file handle")                                                                             \
    X(WAY_KERNEL_LOG, "kernel log")

enum way {
    WAYS(OPERATION_CONSTANT) WAY_COUNT
};

/* What a record asks of the supervisor. */
enum question_kind {
    QUESTION_NONE,
    QUESTION_CHANGE,   /* may the sibling named in the text replace the target? */
    QUESTION_WRITTEN,  /* watch the target, and vet it once it is written */
    QUESTION_HISTORY,  /* is the target's content no secret, as when git's history holds it? */
    QUESTION_CLAIMS,   /* no call is held: forget the temp names that are gone */
    QUESTION_COMMAND,  /* may this exec go on? The current folder is in the place of the program */
    QUESTION_STAND_IN, /* give git the index's version of this secret. A yes lets it see the status instead */
};

struct actor {
    __u32 pid;
    __u32 tid;
    __u32 ppid;
    __u32 uid;
};

/* An IPv4 address is stored IPv4-mapped. A zero family means that there is no address. */
struct endpoint {
    __u8 address[16];
    __u16 port; /* host order */
    __u8 family;
    __u8 protocol;
};

/* As a device: the path is whole, as it is in a helper's records. */
#define ANY_DEVICE 0xffffffff
#define NO_REPEAT_SLOT 0xff

/*
 * Followed by the target's path, the program's path, the text and the arguments, without terminators.
 * Paths are relative to the root of their filesystem. Each argument ends with a NUL.
 */
struct record {
    __u64 time;      /* CLOCK_BOOTTIME */
    __u64 sandbox;   /* the id, because a slot is used again */
    __u64 signature; /* equal for records that may be merged */
    __u64 ticket;    /* not zero when a call is held until this is answered */
    struct actor actor;
    struct endpoint peer;
    __u32 slot;
    __u32 generation; /* of the policy that `rule` indexes */
    __u32 rule;
    __u32 target_device;
    __u32 exe_device;
    __u32 number;        /* a target that is a process */
    __u32 exe_is_served; /* the program's path is from the namespace back end's file server, and is whole */
    __u16 target_length;
    __u16 exe_length;
    __u16 text_length;
    __u16 argv_length;
    __u8 kind;
    __u8 operation;
    __u8 verdict;
    __u8 severity;
    __u8 repeat_slot;
    __u8 lane;
    __u8 question; /* enum question_kind, when there is a ticket */
    __u8 cut;      /* the target's path lost its first names */
};
_Static_assert(sizeof(struct record) == 112, "the ring outlives an upgrade of the daemon");
