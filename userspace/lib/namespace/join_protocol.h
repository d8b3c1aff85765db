/*
 * How a command gets into its namespaces. From the sandbox's cgroup it connects to the helpers' socket, which
 * admits one command.
 *
 *   helper   a `struct join_reply`, with each of `enum join_descriptor` unless it tells of a failure
 *   command  one byte, with the listener of its seccomp filter
 *
 * Any later connection ends the sandbox, and hangs up when that is done. Its processes then go before its
 * file server does, as they must: their mappings may hold changes that only the file server can write.
 */
#pragma once

#include "lib/base/base.h"

/* By the cgroup's id. Sandboxes that an earlier release started listen there too. */
#define HELPER_SOCKET_FORMAT "/run/agentguard/%" PRIu64 ".door"

/* A file that the command sends to JOIN_INHERITED is then opened under this name and its number. */
#define INHERITED_PREFIX ".agentguard-descriptor-"

enum join_descriptor {
    JOIN_USERS,
    JOIN_MOUNTS,
    JOIN_PIDS,
    JOIN_IPC,
    JOIN_INHERITED,
    JOIN_FILTER, /* a file that holds the seccomp filter's instructions */
    JOIN_DESCRIPTORS,
};

struct join_reply {
    int result;
    struct error error;
};

/* The user can stop a helper, so after this long the cgroup is killed anyway. */
#define ENDING_MILLISECONDS 5000

/* `flags` are those of a socket's type. */
int helper_connect(int cgroup, int flags);
/* Waits for the helper, if there is one, and then kills the cgroup. */
int helper_end_sandbox(int cgroup);
