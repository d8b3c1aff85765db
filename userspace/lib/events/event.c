#include "lib/events/event.h"

uint64_t event_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

struct event event_lost(const char *op, uint64_t count, const char *detail)
{
    return (struct event){
        .time = event_now(),
        .count = count,
        .kind = KIND_LOST,
        .op = op,
        .verdict = VERDICT_FLAG,
        .severity = SEVERITY_WARNING,
        .detail = detail,
    };
}

bool event_is_rare(const struct event *event)
{
    return event->severity == SEVERITY_CRITICAL || event->verdict == VERDICT_ASK ||
           event->kind == KIND_EXEC || event->kind == KIND_SANDBOX || event->kind == KIND_POLICY;
}
