#include "lib/events/event.h"

#define SECONDS_LENGTH (sizeof "2027-01-05T10:00:00" - 1)
/* The last whole year that nanoseconds in 64 bits reach. */
#define LAST_YEAR 2553

void timestamp_write(uint64_t time, struct buffer *text)
{
    /* Neighbouring events mostly share their second. */
    static __thread time_t known_second = -1;
    static __thread char known[] = "2027-01-05T10:00:00.123456789Z";

    time_t second = (time_t)(time / NANOSECONDS);
    if (second != known_second) {
        struct tm parts;
        strftime(known, sizeof known, "%Y-%m-%dT%H:%M:%S", gmtime_r(&second, &parts));
        known[SECONDS_LENGTH] = '.';
        known_second = second;
    }
    uint32_t fraction = (uint32_t)(time % NANOSECONDS);
    for (size_t place = 9; place > 0; place--, fraction /= 10)
        known[SECONDS_LENGTH + place] = (char)('0' + fraction % 10);
    buffer_add(text, known, sizeof known - 1);
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool skip(const char **text, char byte)
{
    if (**text != byte)
        return false;
    ++*text;
    return true;
}

static bool read_digits(const char **text, int digits, int most, int *value)
{
    for (*value = 0; digits > 0; digits--, ++*text) {
        if (!is_digit(**text))
            return false;
        *value = *value * 10 + (**text - '0');
    }
    return *value <= most;
}

/* Gives the date's midnight in UTC as well, and remembers it, because a log has few dates. */
static bool read_date(const char **text, struct tm *parts, time_t *midnight)
{
    static __thread struct tm known = {.tm_year = 70, .tm_mday = 1};
    static __thread time_t known_midnight;

    if (!read_digits(text, 4, LAST_YEAR, &parts->tm_year) || !skip(text, '-') ||
        !read_digits(text, 2, 12, &parts->tm_mon) || !skip(text, '-') ||
        !read_digits(text, 2, 31, &parts->tm_mday))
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

static bool read_clock(const char **text, struct tm *parts, uint64_t *fraction)
{
    if (!read_digits(text, 2, 23, &parts->tm_hour) || !skip(text, ':') ||
        !read_digits(text, 2, 59, &parts->tm_min))
        return false;
    if (!skip(text, ':'))
        return true;
    if (!read_digits(text, 2, 59, &parts->tm_sec))
        return false;
    if (!skip(text, '.'))
        return true;
    const char *first = *text;
    for (uint64_t scale = NANOSECONDS / 10; is_digit(**text); ++*text, scale /= 10)
        *fraction += scale * (uint64_t)(**text - '0');
    return *text > first;
}

static bool read_zone(const char *text, time_t *offset)
{
    int hours = 0;
    int minutes = 0;
    int sign = *text == '-' ? -1 : 1;
    if (skip(&text, '+') || skip(&text, '-')) {
        if (!read_digits(&text, 2, 23, &hours))
            return false;
        if ((skip(&text, ':') || *text) && !read_digits(&text, 2, 59, &minutes))
            return false;
    } else if (!skip(&text, 'Z')) {
        return false;
    }
    *offset = (time_t)sign * (hours * 60 + minutes) * 60;
    return !*text;
}

bool timestamp_read(const char *text, uint64_t *time)
{
    struct tm parts = {0};
    time_t second;
    time_t offset;
    uint64_t fraction = 0;
    if (!read_date(&text, &parts, &second))
        return false;
    if ((skip(&text, 'T') || skip(&text, ' ')) && !read_clock(&text, &parts, &fraction))
        return false;
    if (!*text) {
        parts.tm_isdst = -1;
        second = mktime(&parts);
    } else if (read_zone(text, &offset)) {
        second += ((time_t)parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec - offset;
    } else {
        return false;
    }
    *time = second < 0 ? 0 : (uint64_t)second * NANOSECONDS + fraction;
    return true;
}
