#include "client/panel/list.h"

#include "client/explain/advice.h"
#include "client/explain/risks.h"
#include "client/undo/runs.h"

#define CHANGED_NAMES_MAX 8

static void remove_at(struct denials *denials, size_t at)
{
    event_drop(&denials->events[at]);
    memmove(denials->events + at, denials->events + at + 1,
            (--denials->count - at) * sizeof *denials->events);
}

void denials_remove(struct denials *denials, const struct event *event)
{
    for (size_t at = denials->count; at-- > 0;)
        if (event_repeats(&denials->events[at], event))
            remove_at(denials, at);
}

/* Not what programs try as a matter of routine, and not a question's answer. */
bool denials_add(struct denials *denials, const struct event *event)
{
    if (event->verdict != VERDICT_DENY || event->severity == SEVERITY_INFO || event->request ||
        event->kind == KIND_POLICY || event->kind == KIND_SANDBOX || event->kind == KIND_LOST)
        return false;
    size_t before = denials->count;
    denials_remove(denials, event);
    bool is_new = denials->count == before;
    if (denials->count == DENIALS_MAX)
        remove_at(denials, 0);
    denials->events[denials->count++] = event_keep(event);
    return is_new;
}

static char *name_program(const char *path)
{
    return reveal_text(path && *path ? basename(path) : "a program");
}

static char *describe_rule(const char *rule, enum event_kind kind)
{
    static const char *const REASONS[][2] = {
        {"builtin:credentials", "a credential"},
        {"builtin:dotenv", "your .env file, which is hidden"},
        {"builtin:agentguard", "agentguard's own"},
        {"builtin:isolation", "it leads out of the sandbox"},
    };
    for (size_t i = 0; i < COUNT_OF(REASONS); i++)
        if (!strcmp(rule, REASONS[i][0]))
            return copy_text(REASONS[i][1]);
    if (!strcmp(rule, "default"))
        return copy_text(kind == KIND_DNS || kind == KIND_NET ? "not a listed host"
                         : kind == KIND_SOCKET                ? "not a listed socket"
                                                              : "not granted");
    AUTO_FREE char *shown = reveal_text(rule);
    return format_text("rule %s", shown);
}

/* The supervisor has them whole, where events are redacted. */
static void add_held_calls(const struct run *run, struct list *list)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    struct error error;
    if (client_ask(run->socket, client_request("questions", NULL), &reply, &error) < 0)
        list->trouble = reveal_text(error.text);
    const json_t *calls = json_object_get(reply.json, "questions");
    for (size_t at = json_array_size(calls); at-- > 0;) {
        const json_t *call = json_array_get(calls, at);
        if (strcmp(json_get_text(call, "id"), run->id) != 0)
            continue;
        AUTO_FREE char *program = json_get_bytes(call, "program"), *rule = json_get_bytes(call, "rule");
        vector_push(&list->rows, (struct row){name_program(program), reveal_text(json_get_text(call, "act")),
                                              describe_rule(rule ?: "", KIND_EXEC),
                                              copy_text("this call, and the same one again"), true,
                                              .request = json_get_number(call, "request")});
    }
}

static bool needs_word(const struct advice *advice)
{
    bool needs = advice->event->severity == SEVERITY_CRITICAL;
    vector_foreach (flag, &advice->fix.flags)
        needs |= flag->kind == FILES_EXPOSE || (flag->kind == NETWORK_SOCKET && socket_hazard(flag->target));
    return needs;
}

static struct row row_of_denial(const struct advice *advice, const struct fix_context *context)
{
    const struct event *event = advice->event;
    AUTO_BUFFER struct buffer what = {0}, why = {0}, remedy = {0};
    buffer_format(&what, "%s ", event->op);
    shorten_path(event->target, context->home, context->start, &what);
    AUTO_FREE char *rule = describe_rule(event->rule, event->kind);
    buffer_format(&why, "%s%s%s", rule, event->detail ? ": " : "", event->detail ?: "");
    bool can_allow = fix_describe(&advice->fix, context, &remedy);
    return (struct row){name_program(event->exe),
                        reveal_text(what.data),
                        reveal_text(why.data),
                        reveal_text(remedy.data),
                        can_allow,
                        needs_word(advice),
                        .denial = event_keep(event),
                        .fix = advice->fix};
}

static void add_denials(const struct run *run, const struct denials *denials,
                        const struct fix_context *context, struct list *list)
{
    struct advice advice[DENIALS_MAX] = {0};
    for (size_t at = 0; at < denials->count; at++)
        advice[at].event = &denials->events[denials->count - 1 - at];
    advise_flags(advice, denials->count, &run->options->request, context);
    for (size_t at = 0; at < denials->count; at++)
        vector_push(&list->rows, row_of_denial(&advice[at], context));
}

static void add_changed_names(const struct history *history, const struct fix_context *context,
                              struct buffer *out)
{
    size_t count = 0;
    AUTO_BUFFER struct buffer path = {0};
    FOREACH_NAME (number, history) {
        const struct name *name = name_at(history, number);
        if (!history_is_changed(history, number) || name_is_left_out(history, number) ||
            S_ISDIR(file_at(history, name->now ?: name->before)->mode) ||
            strstr(history_path(history, number, &path), ".git/"))
            continue;
        buffer_add_text(out, count ? ", " : ": ");
        if (count++ == CHANGED_NAMES_MAX) {
            buffer_add_text(out, "...");
            return;
        }
        shorten_path(path.data, context->home, context->start, out);
    }
}

static char *describe_changes(const struct run *run, const struct fix_context *context)
{
    AUTO_FREE char *folder = json_get_bytes(run->started.json, "undo");
    if (!folder)
        return copy_text("not known, since undo is off");
    usleep(SAVER_LAG_MICROSECONDS);
    if (access(folder, F_OK) < 0 && errno == ENOENT)
        return copy_text("none");
    AUTO_RUN struct stored_run stored = {0};
    struct error error;
    if (run_open(&stored, folder, RUN_READ, false, &error) < 0)
        return reveal_text(error.text);
    struct run_totals totals;
    run_count(&stored, &totals);
    if (!totals_have_changes(&totals))
        return copy_text("none");
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_totals(&text, &totals);
    add_changed_names(&stored.history, context, &text);
    return reveal_text(text.data);
}

void list_make(const struct run *run, const struct denials *denials, struct list *list)
{
    AUTO_FREE char *workspace = json_get_bytes(run->started.json, "workspace");
    struct fix_context context =
        advice_context(&run->options->request, workspace, run->argv, run->namespaces);
    add_held_calls(run, list);
    add_denials(run, denials, &context, list);
    list->changes = describe_changes(run, &context);
    strings_clear(&context.words);
}

void list_clear(struct list *list)
{
    vector_foreach (row, &list->rows) {
        free(row->who);
        free(row->what);
        free(row->why);
        free(row->remedy);
        event_drop(&row->denial);
        fix_clear(&row->fix);
    }
    free(list->rows.items);
    free(list->changes);
    free(list->trouble);
    *list = (struct list){0};
}
