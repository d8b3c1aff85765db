/* The supervisor's one door to the audit trail: the stored log, the journal and the metrics. */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

#include "audit/event.h"
#include "base/buffer.h"
#include "base/error.h"

#define LOG_DIRECTORY "/var/log/agentguard"
#define AUDIT_GROUP "agentguard"
#define JOURNAL_SOCKET "/run/systemd/journal/socket"

struct trail;

/* A NULL path turns that part off. */
struct trail_spec {
    sd_event *loop;
    const char *directory; /* of the stored log; made if missing; supervisors may share it */
    const char *spool;     /* a file of this supervisor's own in /run, where events outlive its crash */
    const char *journal;   /* JOURNAL_SOCKET; nobody need be listening */
    const char *metrics;   /* a file to keep current, in Prometheus's text format */
    uint64_t user_bytes;   /* how much stored log to keep for each user; zero for the default */
};

int trail_open(const struct trail_spec *spec, struct trail **trail, struct error *error);
/* Flushes first. */
void trail_close(struct trail *trail);

/*
 * Masks the event, numbers it, gives it the time and a count of one if it has none, and records it as
 * belonging to the user `owner`. Never waits for a reader. Returns its JSON line, newline included, for
 * `--events` and `tail`. The line and the event's masked text last until the next call.
 */
const struct buffer *trail_record(struct trail *trail, uid_t owner, struct event *event);
/* The number that the next event will get. */
uint64_t trail_coming_seq(const struct trail *trail);
/* The loop does this by itself. Call it before telling a client that its sandbox has ended. */
void trail_flush(struct trail *trail);
/* For the metrics: how many sandboxes are running. */
void trail_set_sandboxes(struct trail *trail, size_t running);
/* Renews the heartbeat in the metrics. */
void trail_beat(struct trail *trail);
