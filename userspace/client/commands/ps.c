#include "client/commands.h"
#include "lib/base/clock.h"
#include "lib/protocol/grant.h"

#define COLUMNS 8

struct row {
    const char *cells[COLUMNS];
    grants grants;
};

static char *describe_time(long long seconds)
{
    if (seconds < 60)
        return format_text("%llds", seconds);
    if (seconds < 3600)
        return format_text("%lldm%02llds", seconds / 60, seconds % 60);
    return format_text("%lldh%02lldm", seconds / 3600, seconds / 60 % 60);
}

static grants grants_of(const json_t *sandbox)
{
    grants list = {0};
    grants_from_json(json_object_get(sandbox, "grants"), 0, &list);
    return list;
}

static struct row row_of(const json_t *sandbox)
{
    const struct passwd *account = getpwuid(json_get_number(sandbox, "uid"));
    return (struct row){.cells = {json_get_bytes(sandbox, "name") ?: "", json_get_text(sandbox, "id"),
                                  account ? copy_text(account->pw_name)
                                          : format_text("%lld", json_get_number(sandbox, "uid")),
                                  format_text("%lld", json_get_number(sandbox, "pid")),
                                  format_text("%lld", json_get_number(sandbox, "processes")),
                                  describe_time(json_get_number(sandbox, "seconds")),
                                  json_get_text(sandbox, "mode"), json_get_bytes(sandbox, "workspace") ?: ""},
                        .grants = grants_of(sandbox)};
}

static void write_table(const json_t *sandboxes, struct buffer *out)
{
    VECTOR(struct row) rows = {0};
    vector_push(&rows,
                (struct row){.cells = {"NAME", "ID", "USER", "PID", "PROCS", "AGE", "MODE", "WORKSPACE"}});
    for (size_t i = 0; i < json_array_size(sandboxes); i++)
        vector_push(&rows, row_of(json_array_get(sandboxes, i)));
    size_t widths[COLUMNS] = {0};
    vector_foreach (row, &rows)
        for (size_t i = 0; i < COLUMNS - 1; i++)
            widths[i] = MAX(widths[i], strlen(row->cells[i]) + 2);
    vector_foreach (row, &rows) {
        for (size_t i = 0; i < COLUMNS; i++)
            display_cell(out, NULL, row->cells[i], widths[i]);
        buffer_add_text(out, "\n");
        vector_foreach (grant, &row->grants)
            buffer_format(out, "  allowed %s%s%s\n", grants_text(&(grants){grant, 1, 1}),
                          grant->expires ? " for another " : "",
                          grant->expires ? describe_time((long long)(grant->expires / MICROSECONDS)) : "");
    }
}

static void write_json_grants(const json_t *sandbox, struct buffer *out)
{
    grants list = grants_of(sandbox);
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
        const char *bytes = json_to_bytes(value);
        buffer_format(out, "%s\"%s\":", TAKE(separator, ","), key);
        if (bytes)
            json_text_write(out, bytes, strlen(bytes));
        else if (strcmp(key, "grants") == 0)
            write_json_grants(sandbox, out);
        else
            buffer_add_text(out, json_dumps(value, JSON_ENCODE_ANY));
    }
    buffer_add_text(out, "}\n");
}

int command_ps(struct options *options, struct error *error)
{
    json_t *sandboxes = json_array();
    int result = client_gather(client_request("list", NULL), "sandboxes", sandboxes, error);
    struct buffer out = {0};
    if (!options->json && (result == 0 || json_array_size(sandboxes)))
        write_table(sandboxes, &out);
    for (size_t i = 0; options->json && i < json_array_size(sandboxes); i++)
        write_json(json_array_get(sandboxes, i), &out);
    fputs(out.data ?: "", stdout);
    return result;
}
