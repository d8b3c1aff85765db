/* The supervisor of one `run` that found no daemon. */
#pragma once

#include "lib/protocol/control.h"

struct standalone {
    pid_t pid;
    char *socket;
};

/* Root only. It listens when this returns. If it then cannot enforce, it says why to its first client. */
int standalone_start(enum backend backend, struct standalone *started, struct error *error);
/* Waits until it has removed all that it made. Its sandbox has ended, or never began. */
void standalone_finish(struct standalone *started);
