/*
 * The wrapper's second half: it reads the sandbox's events, writes `--events`, and prints the summary. It has
 * a session of its own, so it goes on while the job is stopped, and ends the sandbox if the wrapper is
 * killed. The supervisor in turn ends a sandbox whose events have no reader.
 */
#pragma once

#include "client/run/summary.h"
#include "lib/base/user.h"
#include "lib/protocol/control.h"

#define NO_STATUS (-1)

struct event_writer_spec {
    int events;
    int cgroup;
    int file; /* or -1 */
    const struct user *user;
    const struct summary_spec *summary; /* NULL for none */
    bool supervisor_returns;            /* a daemon is started again, and a private supervisor is not */
    /* Tells the supervisor that the command has ended. -ESRCH if it has forgotten the sandbox already. */
    int (*finish)(void *context, int wait_status);
    bool (*supervisor_is_stopped)(void *context);
    /* Tells the user something while the command runs. */
    void (*interrupt)(void *context, const char *message);
    void (*on_event)(void *context, const struct event *event);
    __attribute__((format(printf, 1, 2))) void (*complain)(const char *format, ...);
    void *context;
};

struct event_writer {
    pid_t pid;
    int channel;
};

int event_writer_start(const struct event_writer_spec *spec, struct event_writer *writer,
                       struct error *error);
/* Waits until the sandbox is gone and all is written. Gives 0, EXIT_TIMEOUT or EXIT_OWN_FAILURE. */
int event_writer_finish(struct event_writer *writer, int wait_status);
