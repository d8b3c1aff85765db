/* Starting the command, and standing in for it towards the shell until it ends. */
#pragma once

#include "lib/base/user.h"

enum {
    EXIT_TIMEOUT = 124,
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

struct launch_spec {
    char **argv;
    char **environment;
    const struct user *user;
    int cgroup;
    bool confined;        /* the walls stand already, so the child may be born inside */
    bool namespaces;      /* the back end of that name is in use */
    bool ignore_children; /* how the wrapper found SIGCHLD */
    int output;           /* the command's standard output */
    /* Both run in the child. The first has the supervisor move it, where it could not be born inside. */
    int (*enter)(void *context, struct error *error);
    __attribute__((format(printf, 1, 2))) void (*complain)(const char *format, ...);
    void *context;
};

struct launch {
    pid_t pid;
    sigset_t mask; /* as it was before */
};

/* Blocks every signal, until `launch_wait` returns. */
int launch_start(const struct launch_spec *spec, struct launch *launch, struct error *error);
/* Passes signals on, and stops whenever the command does. Returns its wait status. */
int launch_wait(const struct launch *launch);
/* Dies of the signal that the command died of, if any. Else returns its exit status. */
int launch_imitate(int wait_status);
