/* Holds sandboxes and serves requests about them. The daemon is one, and so is the helper of a lone `run`. */
#pragma once

#include "daemon/control/server.h"
#include "daemon/instance.h"
#include "daemon/log/event_log.h"
#include "daemon/walls/enforcer.h"

struct supervisor_spec {
    const struct instance *instance; /* locked */
    int listener;
    enum backend backend;
    pid_t sole_client; /* of a private supervisor, which ends with that one's sandbox; else zero */
    const char *metrics;
    uint64_t log_bytes;
};

struct supervisor {
    struct supervisor_spec spec;
    sd_event *loop;
    struct enforcer *enforcer;
    struct event_log *event_log;
    struct server *server;
    struct auto_attach *auto_attach; /* NULL in a private supervisor */
    TAILQ_HEAD(sandboxes, sandbox) sandboxes;
    size_t sandbox_count;
    LIST_HEAD(, subscriber) subscribers;
};

/* Adopts what the last supervisor of the instance left. Close it after a failure too. */
int supervisor_open(const struct supervisor_spec *spec, struct supervisor *supervisor, struct error *error);
/* Gives an event to the log and to subscribers. Returns its line, as `trail_record` does. */
const struct buffer *supervisor_record(struct supervisor *supervisor, uid_t owner, struct event *event);
/* The walls of its sandboxes stay. If it has none, nothing stays. */
void supervisor_close(struct supervisor *supervisor);
