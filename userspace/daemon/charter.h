/* All that defines one sandbox. It is kept in a file under /run, so that the next daemon can adopt it. */
#pragma once

#include "base/buffer.h"
#include "base/user.h"
#include "daemon/grant.h"
#include "policy/image.h"
#include "sandbox/placement.h"
#include "sandbox/view.h"

#define CHARTER_SUFFIX ".charter"
#define DRAFT_SUFFIX ".new"

struct charter {
    char *id;
    char *name;
    char *command;
    uid_t owner;      /* who may see and change it, besides root */
    struct user user; /* whose files its policy is read as */
    pid_t pid;        /* of the command; zero if it is not known */
    uint64_t started; /* microseconds of CLOCK_BOOTTIME */
    struct placement placement;
    uint64_t cgroup_id;
    struct view_key view;
    bool confined; /* whatever is in the cgroup is the sandbox's, and must be walled or killed */
    grants grants;
    struct buffer request;  /* a policy_request as JSON, which only a job reads */
    struct buffer snapshot; /* of the policy's files, which likewise only a job reads */
    struct image image;
};

static inline bool charter_is_attached(const struct charter *charter)
{
    return charter->placement.cgroup && !charter->placement.holder;
}

/* Replaces the file whole. */
int charter_save(struct charter *charter, const char *path, struct error *error);
/* An image of another version is left empty. Clear the charter after a failure too. */
int charter_load(const char *path, struct charter *charter, struct error *error);
void charter_clear(struct charter *charter);
