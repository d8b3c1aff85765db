/*
 * A sandbox's helper: a file server with its privileged process, a system call server of system calls, and
 * the pid namespace's first process. All lie in the sandbox's cgroup, so they outlive a supervisor. If one
 * dies, the sandbox ends. All run as the user, and none can be named, signalled or traced from inside.
 */
#pragma once

#include "lib/namespace/file_set.h"

/* The hidden command that a supervisor starts it with. Its first argument is the user, as JSON. */
#define HELPER_COMMAND "namespace-helper"
/* As a second argument: the user is to have a user namespace even if they may make none. */
#define HELPER_GRANT "grant"

/* It is started with these. */
enum helper_descriptor {
    HELPER_LISTENER = 3,
    HELPER_RULES,  /* the folder */
    HELPER_CLAIMS, /* a file set */
    HELPER_REPORTS,
    HELPER_ANSWERS,
    HELPER_MOUNT_NAMESPACE,
    HELPER_DESCRIPTORS_END,
};

/* Tickets run from one to this. */
#define HELPER_TICKETS UINT32_MAX

/* What a supervisor writes to HELPER_ANSWERS. */
struct held_answer {
    uint64_t ticket;
    uint64_t allow;
};

int helper_main(int argc, char **argv);
/* Runs `work` on a thread of its own, so that a slow call holds up no other. Fails if none can be made. */
int helper_run_aside(void *(*work)(void *context), void *context);
/* Tells why the sandbox ends. */
void helper_report_death(const char *process);

/* In memory that the helper's processes share. */
struct helper_shared {
    bool building;    /* each name that is looked up now will bear a mount, or lead to one */
    bool passthrough; /* the kernel can use a real file in the place of a served one */
    uid_t user;
    uint64_t root_device;
    uint64_t tree_device;
    uint64_t user_namespace;
    struct file_set programs; /* those that were flagged once, or let through */
};

extern struct helper_shared *helper_shared;
extern struct file_set *helper_claims;
