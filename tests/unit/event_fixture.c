#include "event_fixture.h"

#include <ftw.h>
#include <limits.h>

#include "client/events/events.h"

static char folder[] = "/tmp/agentguard-audit-XXXXXX";

struct event common_event(const char *target)
{
    return (struct event){
        .time = SOME_TIME,
        .seq = 42,
        .count = 1,
        .sandbox = "claude-7f3a",
        .kind = KIND_FILE,
        .op = "read",
        .verdict = VERDICT_DENY,
        .severity = SEVERITY_NOTICE,
        .target = target,
        .rule = "default",
        .pid = 4121,
        .ppid = 4100,
        .uid = 1000,
        .exe = "/usr/bin/cat",
    };
}

struct event rare_event(const char *target)
{
    struct event event = common_event(target);
    event.severity = SEVERITY_CRITICAL;
    event.rule = "builtin:credentials";
    return event;
}

void hostile_text(unsigned *seed, char *text, size_t size)
{
    /* clang-format off */
    static const char *const pieces[] = {
        "\"", "\\", "\\x80", "\\x5c", "\\u0041", "\n", "\r", "\033[2J", "\x7f", "\xc2\x9b", "\xe2\x80\xae",
        "\xf3\xa0\x81\x81", "\xed\xa0\x80", "\xc0\xaf", "\xf0\x9f\x98\x80", "\xc3\xa9", "\",\"count\":9}",
        ",\"kind\":\"exec\"", "plain-text", "'", "$(id)", "`", "!", " ", "://", "@", ":", "=", "--token", "-u",
    };
    /* clang-format on */
    size_t length = 0;
    for (size_t wanted = (size_t)rand_r(seed) % size; length < wanted;) {
        char byte[2] = {(char)(1 + rand_r(seed) % 255)};
        const char *piece = rand_r(seed) % 3 ? pieces[(size_t)rand_r(seed) % COUNT_OF(pieces)] : byte;
        for (; *piece && length < wanted; piece++)
            text[length++] = *piece;
    }
    text[length] = '\0';
}

void assert_safe_on_terminal(const char *text)
{
    json_auto_t *well_formed = json_string(text);
    bool safe = well_formed && !strstr(text, "\xe2\x80\xae") && !strstr(text, "\xf3\xa0\x81\x81");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        safe &= (*at >= ' ' || (*at == '\n' && !at[1])) && *at != 0x7f && !(*at == 0xc2 && at[1] < 0xa0);
    if (!safe)
        cr_assert_fail("not safe on a terminal: %s", text);
}

json_t *parse_lines(const char *text)
{
    json_t *lines = json_array();
    for (const char *end; text && *text; text = end + 1) {
        end = strchr(text, '\n');
        json_error_t error = {0};
        json_t *line = end ? json_loadb(text, (size_t)(end - text), JSON_REJECT_DUPLICATES, &error) : NULL;
        if (!line)
            cr_assert_fail("%s: %.400s", error.text, text);
        json_array_append_new(lines, line);
    }
    return lines;
}

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

uint64_t total_where(const json_t *events, const char *key, const char *value)
{
    uint64_t total = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        if (!strcmp(text_at(json_array_get(events, i), key), value))
            total += (uint64_t)json_integer_value(json_object_get(json_array_get(events, i), "count"));
    return total;
}

void scratch_make(void)
{
    cr_assert_not_null(mkdtemp(folder));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

void scratch_remove(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch(const char *name)
{
    static char paths[8][PATH_MAX];
    static size_t next;
    char *path = paths[next++ % COUNT_OF(paths)];
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

void scratch_put(const char *name, const char *content)
{
    AUTO_FCLOSE FILE *file = fopen(scratch(name), "ae");
    cr_assert(file && fputs(content, file) >= 0);
}

json_t *stored_events(void)
{
    struct error error;
    struct event event;
    AUTO_BUFFER struct buffer lines = {0};
    CLEANUP(log_merge_clear) struct log_merge history = {0};
    int result = log_merge_add_store(&history, scratch("log"), 0, &error);
    while (result >= 0 && (result = log_merge_next(&history, &event, &error)) > 0)
        event_to_line(&event, &lines);
    cr_assert_eq(result, 0, "%s", error.text);
    cr_assert_eq(history.damaged, 0);
    return parse_lines(lines.data);
}
