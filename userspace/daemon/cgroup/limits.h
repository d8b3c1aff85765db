/* Memory, process and CPU limits, through cgroup v2. */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"

#define DEFAULT_PROCESSES 8192

bool limits_need_controllers(const struct limits *limits);
bool limits_can_cap_processes(void);
/* Sets the default cap, where the controller can be had. */
void limits_cap_processes(const char *cgroup);
/*
 * Writes those that differ. A limit that cannot be enforced is an error. The limits of a `foreign` cgroup may
 * be its maker's, so they are only ever lowered.
 */
int limits_apply(const char *cgroup, bool foreign, const struct limits *before, const struct limits *after,
                 struct error *error);

#define LIMIT_FILE_COUNT 4

struct saved_limits {
    char texts[LIMIT_FILE_COUNT][48]; /* empty where the controller is off */
};

/* For taking back `limits_apply`, when it or a later step fails. */
void limits_save(int cgroup, struct saved_limits *saved);
void limits_restore(int cgroup, const struct saved_limits *saved);

/* How often each limit has been met. */
uint64_t limits_memory_kills(int cgroup);
uint64_t limits_refused_forks(int cgroup);
