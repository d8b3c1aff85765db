#include "lib/events/event.h"

const char *const kind_names[KIND_COUNT] = {
    [KIND_FILE] = "file",       [KIND_NET] = "net",       [KIND_DNS] = "dns",
    [KIND_SOCKET] = "socket",   [KIND_EXEC] = "exec",     [KIND_PROCESS] = "process",
    [KIND_SANDBOX] = "sandbox", [KIND_POLICY] = "policy", [KIND_LOST] = "lost",
};

#define OPERATION_NAME(constant, name) [constant] = (name),
const char *const operation_names[OP_COUNT] = {OPERATIONS(OPERATION_NAME)};

const char *const verdict_names[VERDICT_COUNT] = {
    [VERDICT_ALLOW] = "allow", [VERDICT_DENY] = "deny", [VERDICT_WOULD_DENY] = "would_deny",
    [VERDICT_FLAG] = "flag",   [VERDICT_ASK] = "ask",
};

const char *const severity_names[SEVERITY_COUNT] = {"info", "notice", "warning", "critical"};

int name_index(const char *const names[], size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (names[i][0] == word[0] && !strcmp(names[i], word))
            return (int)i;
    return -1;
}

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
