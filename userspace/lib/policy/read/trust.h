/* Remembers which content of a workspace's policy files the user has accepted. */
#pragma once

#include <sha2.h>

#include "lib/policy/policy.h"

/* Under the home. No sandbox may change it. */
#define STATE_FOLDER ".local/state/agentguard"

struct trust_subject {
    const char *home;
    const char *workspace;
    const char *path;
    struct blob content;
};

bool trust_holds(const struct trust_subject *subject);
/* Accepts the workspace's files as the policy's snapshot has them, in place of what was accepted before. */
int trust_accept(const struct policy *policy, const struct buffer *snapshot, struct error *error);
/* Ignores the content. -ENOENT if nothing was accepted. */
int trust_forget(const struct trust_subject *subject);
