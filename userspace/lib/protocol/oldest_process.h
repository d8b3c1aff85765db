/* The process that stands for a cgroup that is to be attached: its oldest. */
#pragma once

#include "lib/base/user.h"
#include "lib/protocol/policy_request.h"

struct oldest_process {
    pid_t pid; /* zero if the cgroup is empty */
    struct user user;
};

void oldest_process_find(const char *cgroup, struct oldest_process *oldest);
void oldest_process_read(pid_t pid, struct oldest_process *oldest);
/* Sets the request's user, home and variables from the account. A process's own could be an agent's choice.
 */
void oldest_process_describe(const struct oldest_process *oldest, struct policy_request *request);
void oldest_process_clear(struct oldest_process *oldest);
