/* Reads a time as events write it, or as people ask for it. */
#include "lib/events/event.h"

/* The last whole year that nanoseconds in 64 bits reach. */
#define LAST_YEAR 2553

/* One of the bytes of `before`, if it has any, and then exactly so many digits. After a failure, nothing
 * moves. */
static bool read_part(const char **text, const char *before, int digits, int most, int *value)
{
    if (*before && **text != before[0] && (!before[1] || **text != before[1]))
        return false;
    const char *at = *text + (*before != '\0');
    int number = 0;
    for (; digits && *at >= '0' && *at <= '9'; digits--)
        number = number * 10 + (*at++ - '0');
    if (digits || number > most)
        return false;
    *value = number;
    *text = at;
    return true;
}

/* Gives the date's midnight in UTC as well, and remembers it, because a log has few dates. */
static bool read_date(const char **text, struct tm *parts, time_t *midnight)
{
    static __thread struct tm known = {.tm_year = 70, .tm_mday = 1};
    static __thread time_t known_midnight;

    if (!read_part(text, "", 4, LAST_YEAR, &parts->tm_year) || !read_part(text, "-", 2, 12, &parts->tm_mon) ||
        !read_part(text, "-", 2, 31, &parts->tm_mday))
        return false;
    parts->tm_year -= 1900;
    parts->tm_mon -= 1;
    if (parts->tm_year != known.tm_year || parts->tm_mon != known.tm_mon || parts->tm_mday != known.tm_mday) {
        known = *parts;
        known_midnight = timegm(&known);
    }
    *midnight = known_midnight;
    /* timegm turns 30 February into a day in March. */
    return parts->tm_mon == known.tm_mon;
}

/* There need be none. Whatever it cannot read is left in `text`. */
static bool read_clock(const char **text, struct tm *parts, uint64_t *fraction)
{
    if (!read_part(text, "T ", 2, 23, &parts->tm_hour))
        return true;
    if (!read_part(text, ":", 2, 59, &parts->tm_min))
        return false;
    if (!read_part(text, ":", 2, 59, &parts->tm_sec))
        return true;
    int digit;
    for (uint64_t scale = NANOSECONDS; read_part(text, scale == NANOSECONDS ? "." : "", 1, 9, &digit);)
        *fraction += (scale /= 10) * digit;
    return true;
}

static bool read_zone(const char *text, int *minutes_ahead)
{
    int sign = *text == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (!read_part(&text, "+-", 2, 23, &hours))
        return text[0] == 'Z' && !text[1];
    read_part(&text, *text == ':' ? ":" : "", 2, 59, &minutes);
    *minutes_ahead = sign * (hours * 60 + minutes);
    return !*text;
}

bool timestamp_read(const char *text, uint64_t *time)
{
    struct tm parts = {0};
    time_t second;
    int minutes_ahead = 0;
    uint64_t fraction = 0;
    if (!read_date(&text, &parts, &second) || !read_clock(&text, &parts, &fraction) ||
        (*text && !read_zone(text, &minutes_ahead)))
        return false;
    second += ((time_t)parts.tm_hour * 60 + parts.tm_min - minutes_ahead) * 60 + parts.tm_sec;
    parts.tm_isdst = -1;
    second = *text ? second : mktime(&parts);
    *time = second < 0 ? 0 : second * NANOSECONDS + fraction;
    return true;
}
