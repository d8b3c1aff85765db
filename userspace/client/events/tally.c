/* The counts of `log --summary`. */
#include "client/events/events.h"

#include <search.h>

#include "lib/base/escape.h"

/* Memory for rows of targets. Rare events, and then rows for whole rules, each get as much again. */
#define ROW_BYTES (4 << 20)
#define TARGETS_SHOWN 10

/* An empty text stands for all that did not fit. */
struct tally_row {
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

static int compare_rules(const struct tally_row *a, const struct tally_row *b)
{
    return strcmp(a->sandbox, b->sandbox) ?: (int)b->severity - (int)a->severity ?: (int)a->verdict - (int)b->verdict ?: (int)a->kind - (int)b->kind ?: strcmp(a->rule, b->rule);
}

static int compare_keys(const void *first, const void *second)
{
    const struct tally_row *a = first, *b = second;
    return strcmp(a->target, b->target) ?: compare_rules(a, b);
}

static int compare_for_display(const void *first, const void *second)
{
    const struct tally_row *a = *(struct tally_row *const *)first, *b = *(struct tally_row *const *)second;
    return compare_rules(a, b) ?: !*a->target - !*b->target ?: (a->count < b->count) - (a->count > b->count) ?: strcmp(a->target, b->target);
}

static struct tally_row *add_row(struct tally *tally, const struct tally_row *key)
{
    size_t size = sizeof *key + strlen(key->sandbox) + strlen(key->rule) + strlen(key->target) + 3;
    struct tally_row *row = allocate(1, size);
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

/* NULL if it is new and the rows already take `most` bytes. */
static struct tally_row *find_row(struct tally *tally, const struct tally_row *key, size_t most)
{
    struct tally_row **found = tfind(key, &tally->tree, compare_keys);
    return found ? *found : tally->bytes < most ? add_row(tally, key) : NULL;
}

void tally_add(struct tally *tally, const struct event *event)
{
    struct tally_row key = {event->sandbox, event->rule,     event->target,       event->kind,
                            event->verdict, event->severity, .first = event->time};
    struct tally_row *row = find_row(tally, &key, event_is_rare(event) ? 2 * ROW_BYTES : ROW_BYTES);
    key.target = "";
    row = row ?: find_row(tally, &key, 3 * ROW_BYTES);
    key.sandbox = key.rule = "";
    row = row ?: find_row(tally, &key, 0) ?: add_row(tally, &key);
    row->count += event->count;
    row->first = MIN(row->first, event->time);
    row->last = MAX(row->last, event->time);
}

static void add_json(struct buffer *out, const struct tally_row *row)
{
    json_fill(out,
              "{\"sandbox\":$,\"kind\":$,\"verdict\":$,\"severity\":$,\"rule\":$,\"target\":$,\"first\":",
              row->sandbox, kind_names[row->kind], verdict_names[row->verdict], severity_names[row->severity],
              row->rule, row->target);
    json_time_write(out, row->first);
    buffer_add_text(out, ",\"last\":");
    json_time_write(out, row->last);
    buffer_format(out, ",\"count\":%lu}\n", row->count);
}

/* The rows of one rule in one sandbox. */
static void add_rule(struct buffer *out, struct tally_row *const *rows, size_t count, bool colour)
{
    const struct tally_row *rule = rows[0];
    buffer_add_text(out, "  ");
    display_cell(out, colour ? severity_style(rule->severity) : NULL, severity_names[rule->severity], 0);
    buffer_format(out, " %s %s%s", verdict_names[rule->verdict], kind_names[rule->kind],
                  *rule->rule ? ", rule " : "");
    buffer_add_escaped(out, rule->rule);
    buffer_add_text(out, "\n");

    uint64_t others = 0;
    for (size_t i = 0; i < count; i++) {
        if (i >= TARGETS_SHOWN || !*rows[i]->target) {
            others += rows[i]->count;
            continue;
        }
        buffer_format(out, "  %10lu  ", rows[i]->count);
        buffer_add_escaped(out, rows[i]->target);
        buffer_add_text(out, "\n");
    }
    if (others)
        buffer_format(out, "  %10lu  %s\n", others, *rule->target ? "(other targets)" : "(in all)");
}

void tally_print(struct tally *tally, bool json, bool colour, FILE *stream)
{
    struct tally_row **rows = tally->rows.items;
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
