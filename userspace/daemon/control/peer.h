/* Who is calling, as the kernel tells it. */
#pragma once

#include "lib/base/user.h"

struct peer {
    pid_t pid;
    int pidfd;
    struct user user;
    char *cgroup;
    bool inside;     /* in a sandbox, of any supervisor */
    bool privileged; /* root with its capabilities, and outside */
};

/* Clear the peer after a failure too. */
int peer_identify(int connection, struct peer *peer, struct error *error);
/* Looks again at where the process is, and what it may do. */
int peer_refresh(struct peer *peer, struct error *error);
/* Whether its pid still means the same process, and so what was read under that pid is true of it. */
int peer_check_alive(const struct peer *peer, struct error *error);
bool peer_in_group(const struct peer *peer, const char *group);
void peer_clear(struct peer *peer);
