/* The filters of `tail` and `log`. */
#include "client/events/events.h"
#include "lib/base/quantity.h"

static int choose(const char *option, const char *word, const char *const names[], size_t count,
                  struct error *error)
{
    int index = name_index(names, count, word);
    if (index >= 0)
        return index;
    AUTO_BUFFER struct buffer choices = {0};
    for (size_t i = 0; i < count; i++)
        buffer_format(&choices, "%s%s", i ? ", " : "", names[i]);
    return fail(error, EINVAL, "--%s: '%s' is not one of %s", option, word, choices.data);
}

static int choose_several(const char *option, const char *list, const char *const names[], size_t count,
                          uint32_t *bits, struct error *error)
{
    AUTO_FREE char *copy = copy_text(list);
    for (char *rest = copy; rest;) {
        int index = choose(option, strsep(&rest, ","), names, count, error);
        TRY(index);
        *bits |= 1U << index;
    }
    return 0;
}

static int set_since(struct filter *filter, const char *value, struct error *error)
{
    uint64_t seconds;
    uint64_t now = event_now();
    if (parse_seconds(value, &seconds) == 0)
        filter->since = seconds < now / NANOSECONDS ? now - seconds * NANOSECONDS : 1;
    else if (!timestamp_read(value, &filter->since))
        return fail(error, EINVAL,
                    "--since: '%s' is neither an age (10m, 2h, 7d) nor a time (2027-01-05, "
                    "'2027-01-05 10:00', 2027-01-05T10:00:00Z)",
                    value);
    return 0;
}

int filter_set(struct filter *filter, const char *option, const char *value, struct error *error)
{
    if (!strcmp(option, "kind"))
        return choose_several(option, value, kind_names, KIND_COUNT, &filter->kinds, error);
    if (!strcmp(option, "verdict"))
        return choose_several(option, value, verdict_names, VERDICT_COUNT, &filter->verdicts, error);
    if (!strcmp(option, "since"))
        return set_since(filter, value, error);
    if (!strcmp(option, "severity")) {
        int index = choose(option, value, severity_names, SEVERITY_COUNT, error);
        TRY(index);
        filter->severity = index;
        return 0;
    }
    if (!*value || strlen(value) >= sizeof filter->sandbox)
        return fail(error, EINVAL, "--sandbox takes a name or a pattern of 1 to %zu bytes",
                    sizeof filter->sandbox - 1);
    memcpy(filter->sandbox, value, strlen(value) + 1);
    return 0;
}

static bool accepts_sandbox(const struct filter *filter, const struct event *event)
{
    const char *name = event->sandbox ?: "";
    /* A loss that names no sandbox may have been this one's. */
    return !*filter->sandbox || (event->kind == KIND_LOST && !*name) ||
           fnmatch(filter->sandbox, name, 0) == 0;
}

bool filter_accepts(const struct filter *filter, const struct event *event)
{
    return event->time >= filter->since && event->severity >= filter->severity &&
           (!filter->kinds || filter->kinds & 1U << event->kind) &&
           (!filter->verdicts || filter->verdicts & 1U << event->verdict) && accepts_sandbox(filter, event);
}
