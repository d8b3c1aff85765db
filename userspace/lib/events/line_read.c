/* Reads in place, with no allocation: a general parser would take minutes over a large log. */
#include "lib/events/event.h"

#define NESTING_MAX 16

struct cursor {
    char *at;
    const char *end;
};

/* What a line holds, before the words and numbers in it are checked. */
struct fields {
    struct event event;
    uint64_t version, pid, ppid, uid;
    const char *time, *kind, *verdict, *severity;
};

struct key {
    const char *name;
    size_t offset;
    enum {
        NUMBER,
        TEXT,
        ARGUMENTS,
    } type;
};

#define AT(member) offsetof(struct fields, member)
/* In the order of writing, so that each is found at the first try. */
static const struct key KEYS[] = {
    {"v", AT(version), NUMBER},
    {"time", AT(time), TEXT},
    {"seq", AT(event.seq), NUMBER},
    {"sandbox", AT(event.sandbox), TEXT},
    {"kind", AT(kind), TEXT},
    {"op", AT(event.op), TEXT},
    {"verdict", AT(verdict), TEXT},
    {"severity", AT(severity), TEXT},
    {"target", AT(event.target), TEXT},
    {"rule", AT(event.rule), TEXT},
    {"pid", AT(pid), NUMBER},
    {"ppid", AT(ppid), NUMBER},
    {"uid", AT(uid), NUMBER},
    {"exe", AT(event.exe), TEXT},
    {"address", AT(event.address), TEXT},
    {"interpreter", AT(event.interpreter), TEXT},
    {"argv", AT(event.argv), ARGUMENTS},
    {"cwd", AT(event.cwd), TEXT},
    {"detail", AT(event.detail), TEXT},
    {"request", AT(event.request), NUMBER},
    {"count", AT(event.count), NUMBER},
};

/* The next byte that is not white space, or a NUL at the end. */
static char peek(struct cursor *cursor)
{
    for (; cursor->at < cursor->end; cursor->at++)
        if (*cursor->at != ' ' && *cursor->at != '\n' && *cursor->at != '\r' && *cursor->at != '\t')
            return *cursor->at;
    return '\0';
}

static bool take(struct cursor *cursor, char byte)
{
    if (peek(cursor) != byte)
        return false;
    cursor->at++;
    return true;
}

static bool read_text_to(struct cursor *cursor, char **to)
{
    peek(cursor);
    char *after = json_text_read(cursor->at, cursor->end, to);
    if (after)
        cursor->at = after;
    return after != NULL;
}

static bool read_text(struct cursor *cursor, const char **text)
{
    char *to = cursor->at;
    *text = to;
    return read_text_to(cursor, &to);
}

static bool read_number(struct cursor *cursor, uint64_t *number)
{
    peek(cursor);
    const char *first = cursor->at;
    for (*number = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9'; cursor->at++)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *cursor->at - '0', number))
            return false;
    return cursor->at > first;
}

static bool read_arguments(struct cursor *cursor, struct event *event)
{
    char *to = cursor->at;
    event->argv = to;
    if (!take(cursor, '['))
        return false;
    for (bool first = true; !take(cursor, ']'); first = false)
        if ((!first && !take(cursor, ',')) || !read_text_to(cursor, &to))
            return false;
    event->argv_length = (uint32_t)(to - event->argv);
    return true;
}

/* Passes over the value of a field that a later release added. */
static bool skip_value(struct cursor *cursor)
{
    const char *text;
    for (int depth = 0; depth <= NESTING_MAX;) {
        char next = peek(cursor);
        if (!depth && (next == ',' || next == '}'))
            return true;
        if (!next || (!depth && next == ']') || (next == '"' && !read_text(cursor, &text)))
            return false;
        if (next != '"')
            cursor->at++;
        depth += (next == '{' || next == '[') - (next == '}' || next == ']');
    }
    return false;
}

static bool read_field(struct cursor *cursor, struct fields *fields, size_t *expected)
{
    const char *name;
    if (!read_text(cursor, &name) || !take(cursor, ':'))
        return false;
    for (size_t tries = 0; tries < COUNT_OF(KEYS); tries++) {
        const struct key *key = &KEYS[*expected];
        *expected = *expected + 1 < COUNT_OF(KEYS) ? *expected + 1 : 0;
        if (key->name[0] != name[0] || strcmp(key->name, name) != 0)
            continue;
        void *member = (char *)fields + key->offset;
        if (key->type == ARGUMENTS)
            return read_arguments(cursor, &fields->event);
        return key->type == TEXT ? read_text(cursor, member) : read_number(cursor, member);
    }
    return skip_value(cursor);
}

static bool read_object(struct cursor *cursor, struct fields *fields)
{
    size_t expected = 0;
    if (!take(cursor, '{'))
        return false;
    do {
        if (!read_field(cursor, fields, &expected))
            return false;
    } while (take(cursor, ','));
    return take(cursor, '}') && !peek(cursor) && cursor->at == cursor->end;
}

int event_from_line(char *line, size_t length, struct event *event)
{
    struct cursor cursor = {.at = line, .end = line + length};
    struct fields fields = {
        .event = {.count = 1, .sandbox = "", .op = "", .target = "", .rule = "", .exe = ""},
        .time = "",
        .kind = "",
        .verdict = "",
        .severity = "",
    };
    bool whole = length <= EVENT_LINE_MAX && read_object(&cursor, &fields);
    if (fields.version > EVENT_FORMAT_VERSION)
        return -EPROTONOSUPPORT;

    int kind = name_index(kind_names, KIND_COUNT, fields.kind);
    int verdict = name_index(verdict_names, VERDICT_COUNT, fields.verdict);
    int severity = name_index(severity_names, SEVERITY_COUNT, fields.severity);
    if (!whole || !fields.version || kind < 0 || verdict < 0 || severity < 0 ||
        (fields.pid | fields.ppid | fields.uid) > UINT32_MAX ||
        !timestamp_read(fields.time, &fields.event.time))
        return -EBADMSG;
    *event = fields.event;
    event->kind = (enum event_kind)kind;
    event->verdict = (enum verdict)verdict;
    event->severity = (enum severity)severity;
    event->pid = (uint32_t)fields.pid;
    event->ppid = (uint32_t)fields.ppid;
    event->uid = (uint32_t)fields.uid;
    return 0;
}

uint64_t line_count(const char *line, size_t length)
{
    uint64_t count;
    char *colon = memrchr(line, ':', length);
    struct cursor cursor = {.at = colon ? colon + 1 : NULL, .end = line + length};
    return colon && read_number(&cursor, &count) ? count : 1;
}

/* Which of `names` is the value of the next field called `key`. Text cannot pose as one: it has no quotes. */
static int find_word(const char **at, const char *end, const char *key, const char *const names[],
                     size_t count)
{
    size_t key_length = strlen(key);
    for (const char *comma = *at; (comma = memchr(comma, ',', (size_t)(end - comma))); comma++) {
        if ((size_t)(end - comma) <= key_length || memcmp(comma, key, key_length) != 0)
            continue;
        *at = comma + key_length;
        for (size_t i = 0; i < count; i++)
            if (names[i][0] == **at && !strncmp(names[i], *at, strnlen(names[i], (size_t)(end - *at))))
                return (int)i;
        break;
    }
    return 0;
}

bool line_is_rare(const char *line, size_t length)
{
    const char *end = line + length;
    struct event event = {0};
    event.kind = (enum event_kind)find_word(&line, end, ",\"kind\":\"", kind_names, KIND_COUNT);
    event.verdict = (enum verdict)find_word(&line, end, ",\"verdict\":\"", verdict_names, VERDICT_COUNT);
    event.severity = (enum severity)find_word(&line, end, ",\"severity\":\"", severity_names, SEVERITY_COUNT);
    return event_is_rare(&event);
}
