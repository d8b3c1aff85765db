/* The wrapper's work while the command runs on a pseudo-terminal: keys, output, signals and job control. */
#pragma once

#include "client/terminal/terminal.h"

struct relay_spec {
    struct terminal *terminal;
    pid_t leader; /* of the pseudo-terminal's session; it ends as the command does */
    int panel;    /* the socket to it */
    int key;      /* that opens it */
    const char *title;
    bool quiet;
};

/* Every signal is blocked. Returns the leader's wait status, once the terminal is restored. */
int relay_run(const struct relay_spec *spec);
