/* Reads every layer of a policy. */
#pragma once

#include "lib/protocol/policy_request.h"

#define SYSTEM_POLICY "/etc/agentguard/policy.yaml"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define CONFIG_FOLDER ".config/agentguard"
#define USER_POLICY CONFIG_FOLDER "/policy.yaml"
#define WORKSPACE_POLICY ".agentguard.yaml"

/* Reads the user's files, so call it as the user. */
int policy_load(const struct policy_request *request, struct policy *policy, struct error *error);

/* Makes what the policy's `folders` name. One that ends in .json is a file that holds an empty object. */
void policy_make_folders(const struct policy *policy);

struct load_spec {
    const char *system_policy;
    bool trusting; /* as if the workspace's files were trusted as they are now */
    /* May be NULL. If it is empty, it gets the files that are read. Otherwise they are read from it. */
    struct buffer *snapshot;
};

int policy_load_with(const struct policy_request *request, const struct load_spec *spec,
                     struct policy *policy, struct error *error);
