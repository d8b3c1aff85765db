/* Events that outlive the line that they were read from. */
#include "client/events/events.h"

struct event event_keep(const struct event *event)
{
    struct event kept = *event;
    kept.sandbox = kept.address = kept.interpreter = kept.argv = kept.cwd = NULL;
    kept.argv_length = 0;
    kept.op = copy_text(event->op);
    kept.target = copy_text(event->target);
    kept.rule = copy_text(event->rule);
    kept.exe = copy_text(event->exe);
    kept.detail = event->detail ? format_text("%.200s", event->detail) : NULL;
    return kept;
}

void event_drop(const struct event *event)
{
    free((char *)event->op);
    free((char *)event->target);
    free((char *)event->rule);
    free((char *)event->exe);
    free((char *)event->detail);
}

bool event_repeats(const struct event *known, const struct event *event)
{
    return known->kind == event->kind && known->verdict == event->verdict &&
           known->severity == event->severity && !strcmp(known->target, event->target) &&
           !strcmp(known->op, event->op);
}
