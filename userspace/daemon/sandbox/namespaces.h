/* The namespaces in which a sandbox's paths and addresses have their meaning: those of its caller. */
#pragma once

#include "lib/protocol/saved_state.h"

struct host_namespaces {
    int mount; /* -1 for the supervisor's own, as is the next */
    int net;
    int mount_table; /* polls as POLLPRI when it changes; -1 if the namespace was not found again */
};

/* The caller checks afterwards that the pid still means the same process. */
int namespaces_open(pid_t pid, struct namespace_ids *ids, struct host_namespaces *namespaces,
                    struct error *error);
/* The process that they were taken from, or zero if that has ended. */
pid_t namespaces_process(const struct namespace_ids *ids);
/* Looks for them in that process and in the cgroup. Elsewhere their numbers may be a stranger's. */
void namespaces_reopen(const struct namespace_ids *ids, const char *cgroup,
                       struct host_namespaces *namespaces);
void namespaces_close(struct host_namespaces *namespaces);

/* Refuses a process that could have disguised files from the worker that reads its policy. */
int namespaces_check_plain(pid_t pid, struct error *error);
bool namespaces_have_mounts(const struct host_namespaces *namespaces, struct blob mountinfo);
