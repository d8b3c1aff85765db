
#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/clock.h"
#include "lib/base/json_bytes.h"
#include "lib/events/event.h"
#include "lib/protocol/grant.h"

static const char *const HEADINGS[] = {"NAME", "ID", "USER", "PID", "PROCS", "AGE", "MODE", "WORKSPACE"};
#define COLUMNS COUNT_OF(HEADINGS)

static long long number(const json_t *sandbox, const char *key)
{
    return json_integer_value(json_object_get(sandbox, key));
}

static char *text(const json_t *sandbox, const char *key)
{
    return json_to_bytes(json_object_get(sandbox, key)) ?: copy_text("");
}

static char *describe_time(long long seconds)
{
    if (seconds < 60)
        return format_text("%llds", seconds);
    if (seconds < 3600)
        return format_text("%lldm%02llds", seconds / 60, seconds % 60);
    return format_text("%lldh%02lldm", seconds / 3600, seconds / 60 % 60);
}

static void add_cells(const json_t *sandbox, strings *cells)
{
    const struct passwd *account = getpwuid(number(sandbox, "uid"));
    vector_push(cells, text(sandbox, "name"));
    vector_push(cells, text(sandbox, "id"));
    vector_push(cells, account ? copy_text(account->pw_name) : format_text("%lld", number(sandbox, "uid")));
    vector_push(cells, format_text("%lld", number(sandbox, "pid")));
    vector_push(cells, format_text("%lld", number(sandbox, "processes")));
    vector_push(cells, describe_time(number(sandbox, "seconds")));
    vector_push(cells, text(sandbox, "mode"));
    vector_push(cells, text(sandbox, "workspace"));
}

static grants grants_of(const json_t *sandbox)
{
    grants list = {0};
    grants_from_json(json_object_get(sandbox, "grants"), 0, &list);
    return list;
}

static void add_grant_lines(const json_t *sandbox, struct buffer *out)
{
    CLEANUP(grants_clear) grants list = grants_of(sandbox);
    vector_foreach (grant, &list) {
        AUTO_FREE char *flag = grants_text(&(grants){grant, 1, 1});
        AUTO_FREE char *left = describe_time((long long)(grant->expires / MICROSECONDS));
        buffer_format(out, "  allowed %s%s%s\n", flag, grant->expires ? " for another " : "",
                      grant->expires ? left : "");
    }
}

static void write_table(const json_t *sandboxes, struct buffer *out)
{
    CLEANUP(strings_clear) strings cells = {0};
    for (size_t column = 0; column < COLUMNS; column++)
        vector_push(&cells, copy_text(HEADINGS[column]));
    for (size_t row = 0; row < json_array_size(sandboxes); row++)
        add_cells(json_array_get(sandboxes, row), &cells);
    size_t widths[COLUMNS] = {0};
    for (size_t i = 0; i < cells.count; i++)
        if (i % COLUMNS < COLUMNS - 1 && strlen(cells.items[i]) + 2 > widths[i % COLUMNS])
            widths[i % COLUMNS] = strlen(cells.items[i]) + 2;
    for (size_t i = 0; i < cells.count; i++) {
        display_cell(out, NULL, cells.items[i], widths[i % COLUMNS]);
        if (i % COLUMNS < COLUMNS - 1)
            continue;
        buffer_add_text(out, "\n");
        if (i >= COLUMNS)
            add_grant_lines(json_array_get(sandboxes, i / COLUMNS - 1), out);
    }
}

static void write_json_grants(const json_t *sandbox, struct buffer *out)
{
    CLEANUP(grants_clear) grants list = grants_of(sandbox);
    buffer_add_text(out, "[");
    vector_foreach (grant, &list) {
        buffer_format(out, "%s{\"%s\":", grant == list.items ? "" : ",", flag_name(grant->rule.kind));
        json_text_write(out, grant->rule.text, strlen(grant->rule.text));
        if (grant->expires)
            buffer_format(out, ",\"seconds_left\":%llu", grant->expires / MICROSECONDS);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

/* One object a line, with text as events have it. */
static void write_json(json_t *sandbox, struct buffer *out)
{
    const char *separator = "{";
    const char *key;
    json_t *value;
    json_object_foreach (sandbox, key, value) {
        AUTO_FREE char *bytes = json_to_bytes(value);
        AUTO_FREE char *plain = json_dumps(value, JSON_ENCODE_ANY);
        buffer_format(out, "%s\"%s\":", TAKE(separator, ","), key);
        if (bytes)
            json_text_write(out, bytes, strlen(bytes));
        else if (strcmp(key, "grants") == 0)
            write_json_grants(sandbox, out);
        else
            buffer_add_text(out, plain);
    }
    buffer_add_text(out, "}\n");
}

int command_ps(int argc, char **argv)
{
    static const struct usage usage = {.options = "json", .example = "ps [--json]"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    struct error error;
    json_auto_t *sandboxes = json_array();
    int result = client_gather(json_pack("{ss}", "do", "list"), "sandboxes", sandboxes, &error);
    AUTO_BUFFER struct buffer out = {0};
    if (!options.json && (result == 0 || json_array_size(sandboxes)))
        write_table(sandboxes, &out);
    for (size_t i = 0; options.json && i < json_array_size(sandboxes); i++)
        write_json(json_array_get(sandboxes, i), &out);
    if (out.length)
        fputs(out.data, stdout);
    return result < 0 ? complain_of(&error) : EXIT_SUCCESS;
}
