/* What the whole of a supervisor shares. The daemon is one, and so is the helper of a `run` with no daemon.
 */
#pragma once

#include "daemon/control/server.h"
#include "daemon/instance.h"
#include "daemon/log/event_log.h"

struct supervisor {
    struct instance instance; /* locked */
    pid_t sole_client;        /* of a standalone supervisor, which ends with that one's sandbox; else zero */
    bool stopping;
    struct event_log *event_log;
    TAILQ_HEAD(sandboxes, sandbox) sandboxes;
    size_t sandbox_count;
};

extern struct supervisor supervisor;

#define FOREACH_SANDBOX(each)                                                                                \
    for (struct sandbox *each = TAILQ_FIRST(&supervisor.sandboxes); each; each = TAILQ_NEXT(each, link))

/*
 * Redacts an event as `redaction_apply` does, and gives it to the log and to subscribers. Returns its line,
 * which lasts until the next call.
 */
const struct buffer *supervisor_record(uid_t owner, struct event *event, const char *fingerprint);
/* Answers the call. The caller then gets the events that it may see, until it hangs up. */
int supervisor_subscribe(struct call *call, struct error *error);
/* Gives each subscriber what it takes at once. */
void supervisor_flush_subscribers(void);
