/* What `run` prints at the end: a few lines, from a bounded amount of memory, however many events came. */
#pragma once

#include "lib/events/event.h"
#include "lib/protocol/policy_request.h"
#include "lib/review/store.h"

/* It lasts as long as the process. */
struct summary *summary_new(void);
/* Give it every event of the sandbox, as `event_from_line` reads it. */
void summary_add(struct summary *summary, const struct event *event);
void summary_add_traffic(struct summary *summary, const char *host, uint64_t bytes_sent);

struct summary_spec {
    const char *sandbox;
    const char *backend;
    const char *home;                 /* shown as ~; may be NULL */
    const char *workspace;            /* paths in it are shown relative to it; may be NULL */
    const strings *dropped_variables; /* names; may be NULL */
    const char *changes;              /* such as "3 files changed"; NULL if there are none */
    const held_changes *held;         /* all that waits for review in the workspace, by path; may be NULL */
    const struct policy_request *request; /* on which fixes are tried; may be NULL */
    char *const *command;                 /* may be NULL */
    int wait_status;
    bool colour;
};

/* Whole lines, and only one if nothing needs attention. They are safe on a terminal. */
char *summary_text(struct summary *summary, const struct summary_spec *spec);
