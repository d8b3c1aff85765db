/* All that defines one sandbox. It is kept in a file under /run, so that the next daemon can adopt it. */
#pragma once

#include "lib/base/user.h"
#include "lib/compiled_policy/compiled_policy.h"
#include "lib/protocol/grant.h"

/* Where its paths and addresses have their meaning: enough to find those namespaces after a restart. */
struct namespace_ids {
    uint64_t mount;
    uint64_t net;
    pid_t pid;           /* of a process that was in them */
    uint64_t start_time; /* of that process */
};

struct placement {
    char *cgroup;
    char *holder; /* its parent; NULL for a cgroup that somebody else made, as is the next */
    char *caller; /* the cgroup from which the command comes */
};

struct saved_state {
    int version; /* the SANDBOX_VERSION of the supervisor that started it */
    char *id;
    char *name;
    char *command;
    uid_t owner;      /* who may see and change it, besides root */
    struct user user; /* whose files its policy is read as */
    pid_t pid;        /* of the command; zero if it is not known */
    uint64_t started; /* microseconds of CLOCK_BOOTTIME */
    struct placement placement;
    uint64_t cgroup_id;
    struct namespace_ids namespaces;
    bool confined; /* whatever is in the cgroup is the sandbox's, and must be walled or killed */
    grants grants;
    struct buffer request;  /* a policy_request as JSON, which only a worker reads */
    struct buffer snapshot; /* of the policy's files, which likewise only a worker reads */
    struct compiled_policy compiled;
};

static inline bool saved_state_is_attached(const struct saved_state *saved)
{
    return saved->placement.cgroup && !saved->placement.holder;
}

/* For a worker's input and output, in which any part may be missing. */
int saved_state_write(const struct saved_state *saved, int fd);
/* A compiled policy of another version is left empty. Clear the state after a failure too. */
bool saved_state_read(struct blob bytes, struct saved_state *saved);

/* Replaces the file whole, by way of one that has this suffix. */
#define DRAFT_SUFFIX ".new"
int saved_state_save(struct saved_state *saved, const char *path, struct error *error);
int saved_state_load(const char *path, struct saved_state *saved, struct error *error);
void saved_state_clear(struct saved_state *saved);
