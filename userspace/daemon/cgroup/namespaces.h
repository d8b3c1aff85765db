/* The namespaces in which a sandbox's paths and addresses have their meaning. */
#pragma once

#include "lib/protocol/saved_state.h"

struct view {
    struct view_key key;
    int mount_namespace; /* -1 for the supervisor's own, as is the next */
    int net_namespace;
    int mounts; /* polls as POLLPRI when the mount table changes; -1 if the namespace was not found again */
};

#define NO_VIEW                                                                                              \
    {                                                                                                        \
        .mount_namespace = -1, .net_namespace = -1, .mounts = -1                                             \
    }

/* The caller checks afterwards that the pid still means the same process. */
int view_open(pid_t pid, struct view *view, struct error *error);
/* The key's process, or zero if that has ended. */
pid_t view_process(const struct view *view);
/* Looks for the key's namespaces in its process and in the cgroup. Elsewhere their numbers may be a
 * stranger's. */
void view_reopen(struct view *view, const char *cgroup);
void view_close(struct view *view);

/* Whether the process is in the supervisor's user namespace. */
bool view_shares_users(pid_t pid);
/* Refuses a process that could have disguised files from the job that reads its policy. */
int view_check_plain(pid_t pid, struct error *error);
bool view_has_mounts(const struct view *view, struct blob mountinfo);
