/* Counters in Prometheus's text format. They name no user, sandbox or target, so anyone may read them. */
#include "daemon/log/event_log.h"

static void describe(struct buffer *text, const char *name, const char *type, const char *help)
{
    buffer_format(text, "# HELP agentguard_%s %s\n# TYPE agentguard_%s %s\n", name, help, name, type);
}

static void add_gauge(struct buffer *text, const char *name, uint64_t value, const char *help)
{
    describe(text, name, "gauge", help);
    buffer_format(text, "agentguard_%s %lu\n", name, value);
}

static void add_metrics(struct buffer *text, const struct event_log *log)
{
    describe(text, "events_total", "counter", "Events, with merged repeats counted singly.");
    for (int kind = 0; kind < KIND_LOST; kind++)
        for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
            for (int severity = 0; severity < SEVERITY_COUNT; severity++) {
                uint64_t count = log->counts[kind][verdict][severity];
                /* An alert on increase() misses the first denial unless the series began at zero. */
                if (count || (verdict == VERDICT_DENY && kind < KIND_SANDBOX))
                    buffer_format(text,
                                  "agentguard_events_total{kind=\"%s\",verdict=\"%s\",severity=\"%s\"} %lu\n",
                                  kind_names[kind], verdict_names[verdict], severity_names[severity], count);
            }
    describe(text, "events_lost_total", "counter", "Events that were counted but not kept, by where.");
    buffer_format(text, "agentguard_events_lost_total{stage=\"kernel\"} %lu\n", log->lost_in_kernel);
    buffer_format(text, "agentguard_events_lost_total{stage=\"store\"} %lu\n", log->store->lost);
    buffer_format(text, "agentguard_events_lost_total{stage=\"journal\"} %lu\n", log->journal->lost);
    add_gauge(text, "events_waiting", log->store->waiting,
              "Events that wait for the stored log to have room.");
    add_gauge(text, "sandboxes", log->sandboxes, "Sandboxes that are running.");
    add_gauge(text, "start_time_seconds", log->start_time / NANOSECONDS,
              "When the daemon started, in seconds since the epoch.");
    add_gauge(text, "heartbeat_time_seconds", event_now() / NANOSECONDS,
              "When this was written. An old one means a dead daemon.");
}

int metrics_write(const struct event_log *event_log)
{
    if (!event_log->metrics_path)
        return 0;
    AUTO_BUFFER struct buffer text = {0};
    add_metrics(&text, event_log);
    AUTO_FREE char *temporary = format_text("%s.XXXXXX", event_log->metrics_path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (fchmod(fd, 0644) == 0 && write_whole(fd, text.data, text.length) == 0 &&
        rename(temporary, event_log->metrics_path) == 0)
        return 0;
    unlink(temporary);
    return -EIO;
}
