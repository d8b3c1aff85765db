/* Where the supervisor records events: the stored log, the journal and the metrics. */
#pragma once

#include "daemon/log/feed.h"
#include "daemon/log/store.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

struct event_log {
    struct store *store;
    struct feed *journal;
    bool has_journal; /* when this batch began */
    char *metrics_path;
    struct buffer line;
    sd_event_source *soon;
    sd_event_source *upkeep; /* off while nothing happens */
    bool flush_due;

    uint64_t counts[KIND_LOST][VERDICT_COUNT][SEVERITY_COUNT];
    uint64_t lost_in_kernel;
    uint64_t sandboxes;
    uint64_t start_time;
};

struct event_log_spec {
    sd_event *loop;
    const char *directory; /* of the stored log; made if missing; supervisors may share it */
    const char *spool;     /* a file of this supervisor's own in /run, where events outlive its crash */
    const char *journal;   /* JOURNAL_SOCKET; nobody need be listening */
    const char *metrics;   /* a file to keep current, in Prometheus's text format, or NULL */
    uint64_t user_bytes;   /* how much stored log to keep for each user; zero for the default */
};

int event_log_open(const struct event_log_spec *spec, struct event_log **event_log, struct error *error);
/* Flushes first. */
void event_log_close(struct event_log *event_log);

/*
 * Numbers a redacted event, gives it the time and a count of one if it has none, and records it as
 * belonging to the user `owner`. Never waits for a reader. Returns its JSON line, newline included, for
 * `--events` and `tail`. The line lasts until the next call.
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
/* Replaces the file whole, so that a collector never reads half. */
int metrics_write(const struct event_log *event_log);
