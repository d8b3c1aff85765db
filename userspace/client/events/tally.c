#include "client/events/tally.h"

#include <search.h>

#include "lib/events/event.h"

/* Memory for rows of targets. Rare events, and then rows for whole rules, each get as much again. */
#define ROW_BYTES (4 << 20)
#define TARGETS_SHOWN 10

/* An empty text stands for all that did not fit. */
struct row {
    const char *sandbox;
    const char *rule;
    const char *target;
    enum event_kind kind;
    enum verdict verdict;
    enum severity severity;
    uint64_t count;
    uint64_t first;
    uint64_t last;
    char text[];
};

struct tally {
    void *tree;
    VECTOR(struct row *) rows;
    size_t bytes;
};

struct tally *tally_new(void)
{
    return allocate(1, sizeof(struct tally));
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    tdestroy(tally->tree, free);
    free(tally->rows.items);
    free(tally);
}

static int compare_rules(const struct row *a, const struct row *b)
{
    int order = strcmp(a->sandbox, b->sandbox);
    order = order ? order : (int)b->severity - (int)a->severity;
    order = order ? order : (int)a->verdict - (int)b->verdict;
    order = order ? order : (int)a->kind - (int)b->kind;
    return order ? order : strcmp(a->rule, b->rule);
}

static int compare_keys(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;
    int order = strcmp(a->target, b->target);
    return order ? order : compare_rules(a, b);
}

static int compare_for_display(const void *first, const void *second)
{
    const struct row *a = *(struct row *const *)first;
    const struct row *b = *(struct row *const *)second;
    int order = compare_rules(a, b);
    order = order ? order : !*a->target - !*b->target;
    order = order ? order : (a->count < b->count) - (a->count > b->count);
    return order ? order : strcmp(a->target, b->target);
}

/* NULL if it is new and the rows already take `most` bytes. */
static struct row *find_row(struct tally *tally, const struct row *key, size_t most)
{
    struct row **found = tfind(key, &tally->tree, compare_keys);
    if (found || tally->bytes >= most)
        return found ? *found : NULL;
    size_t size = sizeof *key + strlen(key->sandbox) + strlen(key->rule) + strlen(key->target) + 3;
    struct row *row = allocate(1, size);
    *row = *key;
    row->sandbox = row->text;
    row->rule = stpcpy(row->text, key->sandbox) + 1;
    row->target = stpcpy((char *)row->rule, key->rule) + 1;
    stpcpy((char *)row->target, key->target);
    if (!tsearch(row, &tally->tree, compare_keys))
        abort();
    vector_push(&tally->rows, row);
    tally->bytes += size;
    return row;
}

void tally_add(struct tally *tally, const struct event *event)
{
    struct row key = {
        .sandbox = event->sandbox,
        .rule = event->rule,
        .target = event->target,
        .kind = event->kind,
        .verdict = event->verdict,
        .severity = event->severity,
        .first = event->time,
    };
    struct row *row = find_row(tally, &key, event_is_rare(event) ? 2 * ROW_BYTES : ROW_BYTES);
    key.target = "";
    row = row ? row : find_row(tally, &key, 3 * ROW_BYTES);
    key.sandbox = key.rule = "";
    row = row ? row : find_row(tally, &key, SIZE_MAX);
    row->count += event->count;
    row->first = event->time < row->first ? event->time : row->first;
    row->last = event->time > row->last ? event->time : row->last;
}

static void add_json(struct buffer *out, const struct row *row)
{
    const char *const fields[][2] = {
        {"{\"sandbox\":", row->sandbox},
        {",\"kind\":", kind_names[row->kind]},
        {",\"verdict\":", verdict_names[row->verdict]},
        {",\"severity\":", severity_names[row->severity]},
        {",\"rule\":", row->rule},
        {",\"target\":", row->target},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        buffer_add_text(out, fields[i][0]);
        json_text_write(out, fields[i][1], strlen(fields[i][1]));
    }
    buffer_add_text(out, ",\"first\":\"");
    timestamp_write(row->first, out);
    buffer_add_text(out, "\",\"last\":\"");
    timestamp_write(row->last, out);
    buffer_format(out, "\",\"count\":%lu}\n", row->count);
}

/* The rows of one rule in one sandbox. */
static void add_rule(struct buffer *out, struct row *const *rows, size_t count, bool colour)
{
    const struct row *rule = rows[0];
    buffer_add_text(out, "  ");
    display_cell(out, colour ? severity_style(rule->severity) : NULL, severity_names[rule->severity], 0);
    buffer_format(out, " %s %s%s", verdict_names[rule->verdict], kind_names[rule->kind],
                  *rule->rule ? ", rule " : "");
    display_cell(out, NULL, rule->rule, 0);
    buffer_add_text(out, "\n");

    uint64_t others = 0;
    for (size_t i = 0; i < count; i++) {
        if (i >= TARGETS_SHOWN || !*rows[i]->target) {
            others += rows[i]->count;
            continue;
        }
        buffer_format(out, "  %10lu  ", rows[i]->count);
        display_cell(out, NULL, rows[i]->target, 0);
        buffer_add_text(out, "\n");
    }
    if (others)
        buffer_format(out, "  %10lu  %s\n", others, *rule->target ? "(other targets)" : "(in all)");
}

void tally_print(struct tally *tally, bool json, bool colour, FILE *stream)
{
    struct row **rows = tally->rows.items;
    if (!rows)
        return;
    qsort(rows, tally->rows.count, sizeof *rows, compare_for_display);
    AUTO_BUFFER struct buffer out = {0};
    for (size_t first = 0, end = 1; first < tally->rows.count; first = end++) {
        buffer_cut(&out, 0);
        if (json) {
            add_json(&out, rows[first]);
        } else {
            const char *sandbox = rows[first]->sandbox;
            if (!first || strcmp(rows[first - 1]->sandbox, sandbox) != 0) {
                display_cell(&out, colour ? STYLE_BOLD : NULL, *sandbox ? sandbox : "(any sandbox)", 0);
                buffer_add_text(&out, "\n");
            }
            while (end < tally->rows.count && !compare_rules(rows[first], rows[end]))
                end++;
            add_rule(&out, rows + first, end - first, colour);
        }
        fwrite(out.data, 1, out.length, stream);
    }
}
