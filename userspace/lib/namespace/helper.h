/*
 * What a sandbox's helpers are started with, and what they share. The supervisor starts the set-up, which
 * forks the first process and the privileged process, starts the file server, and ends by becoming the system
 * call server. All lie in the sandbox's cgroup, so they outlive a supervisor. If one dies, the sandbox ends.
 * All run as the user, and none can be named, signalled or traced from inside.
 */
#pragma once

#include "lib/namespace/file_set.h"
#include "lib/namespace/join_protocol.h"

/* Each program's first argument is the user, as JSON. These may follow it. */
#define HELPER_GRANT "grant" /* the user is to have a user namespace even if they may make none */
#define HELPER_SERVE_FILES "files"
#define HELPER_SERVE_CALLS "calls"

/* Those that the supervisor does not give are /dev/null, until the set-up puts them in place. */
enum helper_descriptor {
    HELPER_LISTENER = 3, /* of join_protocol.h */
    HELPER_RULES,        /* the folder of live_policy.h */
    HELPER_CLAIMS,       /* a file set of what the sandbox has made in temp folders */
    HELPER_REPORTS,      /* the BPF program that takes a record into the ring */
    HELPER_CALLERS_MOUNTS,
    HELPER_SHARED,

    /* For the system call server alone. */
    HELPER_ANSWERS,
    HELPER_TO_FIRST_PROCESS, /* write a byte once the command has joined; close it to end that process */
    HELPER_TO_FILE_SERVER,   /* it only hangs up */
    HELPER_PROC,             /* the sandbox's own */
    HELPER_HOST_SOCKETS,     /* the table of unix sockets in the host's network namespace */
    HELPER_JOIN,             /* the first of those that the command is sent */

    /* For the file server alone. */
    HELPER_DEVICE = HELPER_JOIN + JOIN_DESCRIPTORS,
    HELPER_SECOND_DEVICE, /* a clone of it */
    HELPER_INHERITED,     /* where the command's inherited files arrive */
    HELPER_TO_PRIVILEGED,
    HELPER_TO_SYSCALL_SERVER,
    HELPER_TREE, /* the served mount */

    /* For the set-up. */
    HELPER_SERVER_PROGRAM,
    HELPER_CGROUP,
    HELPER_DESCRIPTORS_END,
};

/* Tickets run from one to this. */
#define HELPER_TICKETS UINT32_MAX

/* What a supervisor writes to HELPER_ANSWERS. */
struct held_answer {
    uint64_t ticket;
    uint64_t allow;
};

/* What is sent to HELPER_TO_PRIVILEGED. Any other number is that of a backing file to remove. */
enum {
    PRIVILEGED_ADD_BACKING = 0, /* with a descriptor; the answer is its number, or a negative errno */
    PRIVILEGED_FORGET_NAMES = -1,
};

/* In HELPER_SHARED. The user's programs can write to it, so root reads nothing here. */
struct helper_shared {
    bool building;    /* each name that is looked up now will bear a mount, or lead to one */
    bool passthrough; /* the kernel can use a real file in the place of a served one */
    uid_t user;
    pid_t first_process;
    pid_t file_server;
    pid_t syscall_server;
    uint64_t root_device;
    uint64_t tree_device;
    uint64_t user_namespace;
    struct file_set programs; /* those that were flagged once, or let through */
};

extern struct helper_shared *helper_shared;
extern struct file_set *helper_claims;

/* Maps both, and loads the policy. */
int helper_open(struct error *error);
/* Waits for the command, and tells it why it cannot join. */
void helper_refuse_command(int result, const struct error *error);
void close_all_but(const int *kept, size_t count);
