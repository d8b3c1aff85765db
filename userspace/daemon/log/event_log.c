#include "daemon/log/event_log.h"

#include "daemon/log/journal.h"
#include "daemon/log/metrics.h"
#include "daemon/log/store.h"
#include "lib/events/event.h"
#include "lib/redact/redact.h"

/* How soon after a change the metrics are written, and a full disk is tried again. */
#define UPKEEP_MICROSECONDS 1000000

struct event_log {
    struct store *store;
    struct feed *journal;
    char *journal_path;
    char *metrics_path;
    struct metrics metrics;
    struct buffer masked;
    struct buffer line;
    sd_event_source *soon;
    sd_event_source *upkeep; /* off while nothing happens */
    bool flush_due;
};

static void plan_upkeep(struct event_log *event_log)
{
    if (sd_event_source_get_enabled(event_log->upkeep, NULL) > 0)
        return;
    sd_event_source_set_time_relative(event_log->upkeep, UPKEEP_MICROSECONDS);
    sd_event_source_set_enabled(event_log->upkeep, SD_EVENT_ONESHOT);
}

static int write_metrics(struct event_log *event_log)
{
    event_log->metrics.lost_in_store = store_lost(event_log->store);
    event_log->metrics.waiting = store_waiting(event_log->store);
    event_log->metrics.lost_in_journal = event_log->journal ? feed_lost(event_log->journal) : 0;
    return event_log->metrics_path ? metrics_write(&event_log->metrics, event_log->metrics_path) : 0;
}

static int on_upkeep(sd_event_source *, uint64_t, void *context)
{
    struct event_log *event_log = context;
    bool stored = store_flush(event_log->store);
    if (write_metrics(event_log) < 0 || !stored)
        plan_upkeep(event_log);
    return 0;
}

void event_log_flush(struct event_log *event_log)
{
    event_log->flush_due = false;
    store_flush(event_log->store);
    if (event_log->journal)
        feed_flush(event_log->journal);
    plan_upkeep(event_log);
}

static int on_soon(sd_event_source *, void *event_log)
{
    event_log_flush(event_log);
    return 0;
}

const struct buffer *event_log_record(struct event_log *event_log, uid_t owner, struct event *event)
{
    redact_event(event, &event_log->masked);
    event->seq = store_next_seq(event_log->store);
    event->time = event->time ? event->time : event_now();
    event->count = event->count ? event->count : 1;
    buffer_cut(&event_log->line, 0);
    event_to_line(event, &event_log->line);

    store_add(event_log->store, owner, &event_log->line);
    metrics_count(&event_log->metrics, event);
    if (event_log->journal)
        feed_send(event_log->journal, event, &event_log->line);
    if (!event_log->flush_due)
        sd_event_source_set_enabled(event_log->soon, SD_EVENT_ONESHOT);
    event_log->flush_due = true;
    return &event_log->line;
}

uint64_t event_log_coming_seq(const struct event_log *event_log)
{
    return store_coming_seq(event_log->store);
}

void event_log_set_sandboxes(struct event_log *event_log, size_t running)
{
    event_log->metrics.sandboxes = running;
    plan_upkeep(event_log);
}

void event_log_beat(struct event_log *event_log)
{
    plan_upkeep(event_log);
}

static int start(struct event_log *event_log, const struct event_log_spec *spec, struct error *error)
{
    int result = store_open(spec->directory, spec->spool, spec->user_bytes, &event_log->store, error);
    if (result == 0 && event_log->journal_path)
        result = journal_open(spec->loop, event_log->journal_path, &event_log->journal, error);
    if (result < 0)
        return result;
    result = sd_event_add_defer(spec->loop, &event_log->soon, on_soon, event_log);
    if (result >= 0)
        result = sd_event_add_time_relative(spec->loop, &event_log->upkeep, CLOCK_MONOTONIC,
                                            UPKEEP_MICROSECONDS, 0, on_upkeep, event_log);
    if (result < 0)
        return fail_system(error, result, "cannot start the audit trail");
    result = write_metrics(event_log);
    return result < 0 ? fail_system(error, result, "cannot write %s", event_log->metrics_path) : 0;
}

int event_log_open(const struct event_log_spec *spec, struct event_log **event_log, struct error *error)
{
    struct event_log *made = allocate(1, sizeof *made);
    made->journal_path = spec->journal ? copy_text(spec->journal) : NULL;
    made->metrics_path = spec->metrics ? copy_text(spec->metrics) : NULL;
    made->metrics.start_time = event_now();
    int result = start(made, spec, error);
    if (result < 0) {
        event_log_close(made);
        return result;
    }
    *event_log = made;
    return 0;
}

void event_log_close(struct event_log *event_log)
{
    if (!event_log)
        return;
    /* Stale numbers would make a stopped daemon look alive. */
    if (event_log->metrics_path)
        unlink(event_log->metrics_path);
    sd_event_source_disable_unref(event_log->soon);
    sd_event_source_disable_unref(event_log->upkeep);
    feed_close(event_log->journal);
    store_close(event_log->store);
    buffer_free(&event_log->masked);
    buffer_free(&event_log->line);
    free(event_log->journal_path);
    free(event_log->metrics_path);
    free(event_log);
}
