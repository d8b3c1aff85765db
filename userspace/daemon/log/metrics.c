#include "daemon/log/metrics.h"

#include "lib/events/event.h"

void metrics_count(struct metrics *metrics, const struct event *event)
{
    if (event->kind == KIND_LOST)
        metrics->lost_in_kernel += event->count;
    else
        metrics->events[event->kind][event->verdict][event->severity] += event->count;
}

static void describe(struct buffer *text, const char *name, const char *type, const char *help)
{
    buffer_format(text, "# HELP agentguard_%s %s\n# TYPE agentguard_%s %s\n", name, help, name, type);
}

static void add_events(struct buffer *text, const struct metrics *metrics)
{
    describe(text, "events_total", "counter", "Events, with merged repeats counted singly.");
    for (int kind = 0; kind < KIND_LOST; kind++)
        for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
            for (int severity = 0; severity < SEVERITY_COUNT; severity++) {
                uint64_t count = metrics->events[kind][verdict][severity];
                /* An alert on increase() misses the first denial unless the series began at zero. */
                if (count || (verdict == VERDICT_DENY && kind < KIND_SANDBOX))
                    buffer_format(text,
                                  "agentguard_events_total{kind=\"%s\",verdict=\"%s\",severity=\"%s\"} %lu\n",
                                  kind_names[kind], verdict_names[verdict], severity_names[severity], count);
            }
}

static void add_all(struct buffer *text, const struct metrics *metrics)
{
    add_events(text, metrics);
    describe(text, "events_lost_total", "counter", "Events that were counted but not kept, by where.");
    buffer_format(text, "agentguard_events_lost_total{stage=\"kernel\"} %lu\n", metrics->lost_in_kernel);
    buffer_format(text, "agentguard_events_lost_total{stage=\"store\"} %lu\n", metrics->lost_in_store);
    buffer_format(text, "agentguard_events_lost_total{stage=\"journal\"} %lu\n", metrics->lost_in_journal);
    describe(text, "events_waiting", "gauge", "Events that wait for the stored log to have room.");
    buffer_format(text, "agentguard_events_waiting %lu\n", metrics->waiting);
    describe(text, "sandboxes", "gauge", "Sandboxes that are running.");
    buffer_format(text, "agentguard_sandboxes %lu\n", metrics->sandboxes);
    describe(text, "start_time_seconds", "gauge", "When the daemon started, in seconds since the epoch.");
    buffer_format(text, "agentguard_start_time_seconds %llu\n", metrics->start_time / NANOSECONDS);
    describe(text, "heartbeat_time_seconds", "gauge",
             "When this was written. An old one means a dead daemon.");
    buffer_format(text, "agentguard_heartbeat_time_seconds %llu\n", event_now() / NANOSECONDS);
}

int metrics_write(const struct metrics *metrics, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    add_all(&text, metrics);
    AUTO_FREE char *draft = format_text("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (fchmod(fd, 0644) == 0 && write(fd, text.data, text.length) == (ssize_t)text.length &&
        rename(draft, path) == 0)
        return 0;
    unlink(draft);
    return -EIO;
}
