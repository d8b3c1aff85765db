/* The supervisor's one door to the audit trail: the stored log, the journal and the metrics. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/events/event.h"
#include "lib/events/log_names.h"

#define AUDIT_GROUP "agentguard"
#define JOURNAL_SOCKET "/run/systemd/journal/socket"

struct event_log;

/* A NULL path turns that part off. */
struct event_log_spec {
    sd_event *loop;
    const char *directory; /* of the stored log; made if missing; supervisors may share it */
    const char *spool;     /* a file of this supervisor's own in /run, where events outlive its crash */
    const char *journal;   /* JOURNAL_SOCKET; nobody need be listening */
    const char *metrics;   /* a file to keep current, in Prometheus's text format */
    uint64_t user_bytes;   /* how much stored log to keep for each user; zero for the default */
};

int event_log_open(const struct event_log_spec *spec, struct event_log **event_log, struct error *error);
/* Flushes first. */
void event_log_close(struct event_log *event_log);

/*
 * Masks the event, numbers it, gives it the time and a count of one if it has none, and records it as
 * belonging to the user `owner`. Never waits for a reader. Returns its JSON line, newline included, for
 * `--events` and `tail`. The line and the event's masked text last until the next call.
 */
const struct buffer *event_log_record(struct event_log *event_log, uid_t owner, struct event *event);
/* The number that the next event will get. */
uint64_t event_log_coming_seq(const struct event_log *event_log);
/* The loop does this by itself. Call it before telling a client that its sandbox has ended. */
void event_log_flush(struct event_log *event_log);
/* For the metrics: how many sandboxes are running. */
void event_log_set_sandboxes(struct event_log *event_log, size_t running);
/* Renews the heartbeat in the metrics. */
void event_log_beat(struct event_log *event_log);
