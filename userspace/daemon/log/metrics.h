/* Counters in Prometheus's text format. They name no user, sandbox or target, so anyone may read them. */
#pragma once

#include "lib/events/event.h"

struct metrics {
    uint64_t events[KIND_LOST][VERDICT_COUNT][SEVERITY_COUNT];
    uint64_t lost_in_kernel;
    uint64_t lost_in_store;
    uint64_t lost_in_journal;
    uint64_t waiting;
    uint64_t sandboxes;
    uint64_t start_time; /* nanoseconds since the epoch */
};

void metrics_count(struct metrics *metrics, const struct event *event);
/* Replaces the file whole, so that a collector never reads half. */
int metrics_write(const struct metrics *metrics, const char *path);
