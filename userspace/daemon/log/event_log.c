#include "daemon/log/event_log.h"

/* How soon after a change the metrics are written, and a full disk is tried again. */
#define UPKEEP_MICROSECONDS 1000000

void event_log_beat(struct event_log *event_log)
{
    if (sd_event_source_get_enabled(event_log->upkeep, NULL) > 0)
        return;
    sd_event_source_set_time_relative(event_log->upkeep, UPKEEP_MICROSECONDS);
    sd_event_source_set_enabled(event_log->upkeep, SD_EVENT_ONESHOT);
}

static int on_upkeep(sd_event_source *, uint64_t, void *context)
{
    struct event_log *event_log = context;
    bool stored = store_flush(event_log->store);
    if (metrics_write(event_log) < 0 || !stored)
        event_log_beat(event_log);
    return 0;
}

void event_log_flush(struct event_log *event_log)
{
    event_log->flush_due = false;
    store_flush(event_log->store);
    feed_flush(event_log->journal);
    event_log_beat(event_log);
}

static int on_soon(sd_event_source *, void *event_log)
{
    event_log_flush(event_log);
    return 0;
}

const struct buffer *event_log_record(struct event_log *event_log, uid_t owner, struct event *event)
{
    event->seq = ++*event_log->store->seq;
    event->time = event->time ?: event_now();
    event->count = event->count ?: 1;
    buffer_cut(&event_log->line, 0);
    event_to_line(event, &event_log->line);

    store_add(event_log->store, owner, &event_log->line);
    if (event->kind == KIND_LOST)
        event_log->lost_in_kernel += event->count;
    else
        event_log->counts[event->kind][event->verdict][event->severity] += event->count;
    if (!TAKE(event_log->flush_due, true)) {
        sd_event_source_set_enabled(event_log->soon, SD_EVENT_ONESHOT);
        event_log->has_journal = journal_connect(event_log->journal);
    }
    if (event_log->has_journal)
        feed_send(event_log->journal, event, &event_log->line);
    return &event_log->line;
}

uint64_t event_log_coming_seq(const struct event_log *event_log)
{
    return *event_log->store->seq + 1;
}

void event_log_set_sandboxes(struct event_log *event_log, size_t running)
{
    event_log->sandboxes = running;
    event_log_beat(event_log);
}

static int start(struct event_log *event_log, const struct event_log_spec *spec, struct error *error)
{
    TRY(store_open(spec->directory, spec->spool, spec->user_bytes, &event_log->store, error));
    TRY(journal_open(spec->loop, spec->journal, &event_log->journal, error));
    int result = sd_event_add_defer(spec->loop, &event_log->soon, on_soon, event_log);
    if (result >= 0)
        result = sd_event_add_time_relative(spec->loop, &event_log->upkeep, CLOCK_MONOTONIC,
                                            UPKEEP_MICROSECONDS, 0, on_upkeep, event_log);
    if (result < 0)
        return fail_system(error, result, "cannot start the event log");
    result = metrics_write(event_log);
    return result < 0 ? fail_system(error, result, "cannot write %s", event_log->metrics_path) : 0;
}

int event_log_open(const struct event_log_spec *spec, struct event_log **event_log, struct error *error)
{
    struct event_log *made = allocate(1, sizeof *made);
    made->metrics_path = spec->metrics ? copy_text(spec->metrics) : NULL;
    made->start_time = event_now();
    int result = start(made, spec, error);
    if (result < 0)
        event_log_close(made);
    else
        *event_log = made;
    return result;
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
    buffer_free(&event_log->line);
    free(event_log->metrics_path);
    free(event_log);
}
