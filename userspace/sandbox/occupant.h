/* The process that stands for a cgroup that is to be attached: its oldest. */
#pragma once

#include "base/user.h"
#include "policy/request.h"

struct occupant {
    pid_t pid; /* zero if the cgroup is empty */
    struct user user;
};

void occupant_find(const char *cgroup, struct occupant *occupant);
void occupant_read(pid_t pid, struct occupant *occupant);
/* Sets the request's user, home and variables from the account. A process's own could be an agent's choice.
 */
void occupant_describe(const struct occupant *occupant, struct policy_request *request);
void occupant_clear(struct occupant *occupant);
