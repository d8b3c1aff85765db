/* What `run` prints at the end: a few lines, from a bounded amount of memory, however many events came. */
#pragma once

#include "lib/events/event.h"

struct summary;

struct summary *summary_new(void);
void summary_free(struct summary *summary);

/* Give it every event of the sandbox, masked. */
void summary_add(struct summary *summary, const struct event *event);
/* `context` is a struct summary. The signature is that of a `traffic_handler`. */
void summary_add_traffic(void *context, const char *host, uint64_t bytes_sent);

struct summary_spec {
    const char *sandbox;
    const char *backend;
    const char *home;                 /* shown as ~; may be NULL */
    const char *workspace;            /* paths in it are shown relative to it; may be NULL */
    const strings *dropped_variables; /* names; may be NULL */
    bool colour;
};

/* Whole lines, safe on a terminal. The caller frees them. */
char *summary_text(struct summary *summary, const struct summary_spec *spec);
