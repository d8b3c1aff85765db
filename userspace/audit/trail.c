#include "audit/trail.h"

#include "audit/journal.h"
#include "audit/line.h"
#include "audit/mask.h"
#include "audit/metrics.h"
#include "audit/store.h"

/* How soon after a change the metrics are written, and a full disk is tried again. */
#define UPKEEP_MICROSECONDS 1000000

struct trail {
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

static void plan_upkeep(struct trail *trail)
{
    if (sd_event_source_get_enabled(trail->upkeep, NULL) > 0)
        return;
    sd_event_source_set_time_relative(trail->upkeep, UPKEEP_MICROSECONDS);
    sd_event_source_set_enabled(trail->upkeep, SD_EVENT_ONESHOT);
}

static int write_metrics(struct trail *trail)
{
    trail->metrics.lost_in_store = store_lost(trail->store);
    trail->metrics.waiting = store_waiting(trail->store);
    trail->metrics.lost_in_journal = trail->journal ? feed_lost(trail->journal) : 0;
    return trail->metrics_path ? metrics_write(&trail->metrics, trail->metrics_path) : 0;
}

static int on_upkeep(sd_event_source *source, uint64_t now, void *context)
{
    (void)source;
    (void)now;
    struct trail *trail = context;
    bool stored = store_flush(trail->store);
    if (write_metrics(trail) < 0 || !stored)
        plan_upkeep(trail);
    return 0;
}

void trail_flush(struct trail *trail)
{
    trail->flush_due = false;
    store_flush(trail->store);
    if (trail->journal)
        feed_flush(trail->journal);
    plan_upkeep(trail);
}

static int on_soon(sd_event_source *source, void *trail)
{
    (void)source;
    trail_flush(trail);
    return 0;
}

const struct buffer *trail_record(struct trail *trail, uid_t owner, struct event *event)
{
    mask_event(event, &trail->masked);
    event->seq = store_next_seq(trail->store);
    event->time = event->time ? event->time : event_now();
    event->count = event->count ? event->count : 1;
    buffer_cut(&trail->line, 0);
    event_to_line(event, &trail->line);

    store_add(trail->store, owner, &trail->line);
    metrics_count(&trail->metrics, event);
    if (trail->journal)
        feed_send(trail->journal, event, &trail->line);
    if (!trail->flush_due)
        sd_event_source_set_enabled(trail->soon, SD_EVENT_ONESHOT);
    trail->flush_due = true;
    return &trail->line;
}

uint64_t trail_coming_seq(const struct trail *trail)
{
    return store_coming_seq(trail->store);
}

void trail_set_sandboxes(struct trail *trail, size_t running)
{
    trail->metrics.sandboxes = running;
    plan_upkeep(trail);
}

void trail_beat(struct trail *trail)
{
    plan_upkeep(trail);
}

static int start(struct trail *trail, const struct trail_spec *spec, struct error *error)
{
    int result = store_open(spec->directory, spec->spool, spec->user_bytes, &trail->store, error);
    if (result == 0 && trail->journal_path)
        result = journal_open(spec->loop, trail->journal_path, &trail->journal, error);
    if (result < 0)
        return result;
    result = sd_event_add_defer(spec->loop, &trail->soon, on_soon, trail);
    if (result >= 0)
        result = sd_event_add_time_relative(spec->loop, &trail->upkeep, CLOCK_MONOTONIC, UPKEEP_MICROSECONDS,
                                            0, on_upkeep, trail);
    if (result < 0)
        return fail_system(error, result, "cannot start the audit trail");
    result = write_metrics(trail);
    return result < 0 ? fail_system(error, result, "cannot write %s", trail->metrics_path) : 0;
}

int trail_open(const struct trail_spec *spec, struct trail **trail, struct error *error)
{
    struct trail *made = allocate(1, sizeof *made);
    made->journal_path = spec->journal ? copy_text(spec->journal) : NULL;
    made->metrics_path = spec->metrics ? copy_text(spec->metrics) : NULL;
    made->metrics.start_time = event_now();
    int result = start(made, spec, error);
    if (result < 0) {
        trail_close(made);
        return result;
    }
    *trail = made;
    return 0;
}

void trail_close(struct trail *trail)
{
    if (!trail)
        return;
    /* Stale numbers would make a stopped daemon look alive. */
    if (trail->metrics_path)
        unlink(trail->metrics_path);
    sd_event_source_disable_unref(trail->soon);
    sd_event_source_disable_unref(trail->upkeep);
    feed_close(trail->journal);
    store_close(trail->store);
    buffer_free(&trail->masked);
    buffer_free(&trail->line);
    free(trail->journal_path);
    free(trail->metrics_path);
    free(trail);
}
