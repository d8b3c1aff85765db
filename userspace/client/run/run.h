/*
 * One command in a new sandbox: `run`, and the commands that are built on it. The wrapper starts the command
 * and stands in for it. Its child, the event writer, follows the sandbox's events. On a terminal the wrapper
 * relays, and the command's parent is the leader of a new session.
 */
#pragma once

#include "client/child.h"
#include "client/connection.h"
#include "client/output.h"
#include "client/panel/messages.h"
#include "client/terminal/terminal.h"

#define NO_STATUS (-1)

struct environment {
    strings kept;    /* "NAME=value", then NULL */
    strings dropped; /* names alone, sorted */
};

struct run {
    /* The caller sets the first two, and may set the next five. */
    struct options *options;
    char **argv;
    const char *socket; /* of the supervisor */
    bool output_to_errors;
    bool offers_panel;
    void (*on_event)(struct run *run, const struct event *event); /* in the event writer; must not wait */
    struct environment environment; /* what is kept at the start is unknown to the supervisor */

    struct user user;
    struct reply started; /* its descriptor brings the events */
    const char *id;
    pid_t supervisor;
    int cgroup;
    int events_file;           /* zero for none */
    bool namespaces;           /* the back end of that name is in use */
    struct terminal *terminal; /* NULL with no relay */
    int panel;                 /* this process's end of the socket between the relay and the panel */
    const char *panel_key;     /* such as "Ctrl-]" */
    pid_t command;             /* to a wrapper that relays, the session's leader */
    sigset_t signal_mask;      /* as the wrapper found it */
    bool ignored_sigchld;      /* likewise */
    size_t helpers;            /* children of the event writer */
};

/* wrapper.c. Returns a wait status. Its own failures it has told the user of, and gives as the status 125. */
int run_sandboxed(struct run *run, struct error *error);
/* Call it first to find the events in `events_file` afterwards. */
int run_keep_events(struct run *run, struct error *error);

/* The supervisor of one `run` that found no daemon. */
struct standalone {
    pid_t pid;
    char *socket;
};

/* standalone.c. Root only. It listens when this returns. If it cannot enforce, it tells its first client. */
int standalone_start(enum backend backend, struct standalone *started, struct error *error);
/* Waits until it has removed all that it made. Its sandbox has ended, or never began. */
void standalone_finish(struct standalone *started);

/* environment.c. Adds to what is kept already. Of the policy, it uses only the pass list and the settings. */
void environment_filter(const strings *variables, const struct compiled_policy *compiled, const char *sandbox,
                        struct environment *environment);

/* launch.c. Those that the command keeps. */
descriptor_list launch_descriptors(char **argv);
/* Returns only if it fails, with the exit status. */
int launch_execute(char **argv);
/* Blocks every signal, until `launch_wait` returns. */
int launch_start(struct run *run, struct error *error);
/* Passes signals on, and stops whenever the command does. Returns its wait status. */
int launch_wait(const struct run *run);
/* Dies of the signal that the command died of, if any. Else returns its exit status. */
int launch_exit_like(int wait_status);

/* session.c. The leader's first step, and the command's. */
int session_begin(struct run *run, const descriptor_list *inherited, struct error *error);
int session_enter_foreground(const struct terminal *terminal, struct error *error);
/* Has the wrapper stop as the command did. */
void session_stop(const struct terminal *terminal, int number);
/* Passes a signal on. With SIGCONT, the command gets the foreground if the wrapper has it. */
void session_signal(const struct run *run, int number);

/* event_writer.c */
int event_writer_start(struct run *run, struct child *writer, struct error *error);
/* Waits until the sandbox is gone and all is written. Gives 0, EXIT_TIMEOUT or EXIT_OWN_FAILURE. */
int event_writer_finish(struct child *writer, int wait_status);

/* notify.c. Rings the terminal's bell, and prints the message unless that would spoil a full screen. */
void notify_terminal(const struct run *run, const char *message);
/* With a relay, the wrapper alone writes to the terminal. */
void notify_wrapper(const struct run *run, struct panel_output head, const char *text);
/* As `notify_terminal` for a held call, and on the desktop too. It does not wait. */
void notify_held_call(struct run *run, const struct event *event);

/* secret_command.c. An `on_event` that serves `agentguard with`. */
void secret_command_start(struct run *run, const struct event *event);

/* outside.c. Like fork, for a helper of the event writer's that nobody waits for. Fails if there are many. */
pid_t outside_fork(struct run *run);
/* The helper's first step. It gets the sandbox's policy, and drops all that the sandbox could steer it by. */
int outside_prepare(const struct run *run, struct compiled_policy *compiled, struct error *error);
