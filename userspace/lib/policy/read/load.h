/* Reads every layer of a policy. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/protocol/policy_request.h"

#define SYSTEM_POLICY "/etc/agentguard/policy.yaml"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define CONFIG_FOLDER ".config/agentguard"
#define USER_POLICY CONFIG_FOLDER "/policy.yaml"
/* What `enable` writes. */
#define ENABLED_FOLDER CONFIG_FOLDER "/enabled"
#define WORKSPACE_POLICY ".agentguard.yaml"

struct load_spec {
    const char *system_policy;
    bool trusting; /* as if the workspace's files were trusted as they are now */
    /* May be NULL. If it is empty, it gets the files that are read. Otherwise they are read from it. */
    struct buffer *snapshot;
};

/* The user's own policy for one workspace, which is a real path. Answers of "always" are saved in it. */
char *saved_policy_path(const char *home, const char *workspace);

/* These read the user's files, so call them as the user. */
int policy_load(const struct policy_request *request, struct policy *policy, struct error *error);
int policy_load_with(const struct policy_request *request, const struct load_spec *spec,
                     struct policy *policy, struct error *error);

/* The policy data that is built into the program, from ../builtin. */
struct builtin {
    enum {
        BUILTIN_DEFAULTS,
        BUILTIN_AGENTS, /* also picked by the command's name */
        BUILTIN_PROFILES,
    } class;
    const char *name;
    const char *text;
    size_t size;
};

/* Ends with a NULL name. */
extern const struct builtin BUILTINS[];
const struct builtin *builtin_find(const char *name);

/*
 * A snapshot has the files that a policy was made from, as they were read, so that later edits make no
 * difference. It is plain bytes, which a supervisor keeps unread. This borrows from it, until a file is
 * added.
 */
struct policy_file {
    enum layer layer;
    bool trusted;
    size_t folder_length; /* tells which of the folders on the way to the start it was read for */
    const char *path;
    const char *real_path;
    struct blob content;
};

/* Start with a zero `position`. False after the last. */
bool snapshot_next(const struct buffer *snapshot, size_t *position, struct policy_file *file);

/*
 * Records that the user accepts the workspace's files as the snapshot has them, and no longer as they were.
 * The policy is of a request whose workspace was not widened.
 */
int trust_accept(const struct policy *policy, const struct buffer *snapshot, struct error *error);
/* -ENOENT if nothing was accepted. */
int trust_forget(const char *home, const char *workspace, const char *path);
