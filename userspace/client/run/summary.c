#include "client/run/summary.h"

#include "client/events/events.h"
#include "client/explain/advice.h"
#include "client/explain/typed_command.h"
#include "client/output.h"
#include "lib/base/quantity.h"
#include "lib/redact/redact.h"

#define GROUPS_MAX 32
#define GROUPS_SHOWN 12
#define ROUTINE_SHOWN 4
#define PATHS_MAX 12
#define HOSTS_MAX 6
#define VARIABLES_SHOWN 30
#define TARGET_SHOWN 100
#define TARGET_COLUMN_MAX 44

/* Events of one kind, operation, verdict and target. */
struct event_group {
    struct event event; /* from `event_keep` */
    size_t rank;        /* how many groups of its kind and severity came before it */
};

struct host_traffic {
    char *name;
    uint64_t bytes;
};

struct path_list {
    strings shown;
    bool more;
};

struct summary {
    struct event_group groups[GROUPS_MAX]; /* the most telling first */
    size_t group_count;
    size_t ranks[SEVERITY_COUNT][KIND_COUNT];
    uint64_t verdicts[VERDICT_COUNT];
    struct event routine[ROUTINE_SHOWN]; /* the latest last; they own what a group does */
    size_t routine_count;
    uint64_t routine_total;
    uint64_t lost;
    uint64_t failed_moves;
    struct path_list runs_later;
    struct path_list hidden;
    struct path_list probed_secrets;
    struct path_list not_moved;
    struct host_traffic hosts[HOSTS_MAX]; /* the busiest first */
    uint64_t other_hosts_bytes;
};

struct summary *summary_new(void)
{
    return allocate(1, sizeof(struct summary));
}

/* Kinds take turns within a severity, so that a thousand denied files leave room for one program. */
static bool tells_more(enum severity severity, size_t rank, const struct event_group *other)
{
    return severity != other->event.severity ? severity > other->event.severity : rank < other->rank;
}

static void add_group(struct summary *summary, const struct event *event)
{
    size_t rank = summary->ranks[event->severity][event->kind]++;
    size_t place = summary->group_count;
    while (place && tells_more(event->severity, rank, &summary->groups[place - 1]))
        place--;
    if (place == GROUPS_MAX)
        return;
    if (summary->group_count == GROUPS_MAX)
        event_drop(&summary->groups[--summary->group_count].event);
    struct event_group *group = &summary->groups[place];
    memmove(group + 1, group, (summary->group_count++ - place) * sizeof *group);
    *group = (struct event_group){event_keep(event), rank};
}

/* If the command fails, the last ones are the likeliest cause. */
static void note_routine(struct summary *summary, const struct event *event)
{
    struct event *latest = summary->routine;
    size_t at = 0;
    while (at < summary->routine_count && !event_repeats(&latest[at], event))
        at++;
    uint64_t earlier = at < summary->routine_count ? latest[at].count : 0;
    at %= ROUTINE_SHOWN;
    if (at < summary->routine_count) {
        event_drop(&latest[at]);
        memmove(latest + at, latest + at + 1, (--summary->routine_count - at) * sizeof *latest);
    }
    latest[summary->routine_count] = event_keep(event);
    latest[summary->routine_count++].count += earlier;
    summary->routine_total += event->count;
}

static void note_path(struct path_list *paths, const char *path)
{
    if (strings_have(&paths->shown, path))
        return;
    if (paths->shown.count < PATHS_MAX)
        vector_push(&paths->shown, copy_text(path));
    else
        paths->more = true;
}

/* To the program it was absent, as in a fresh clone. */
static bool is_hidden_file(const struct event *event)
{
    return event->verdict == VERDICT_DENY && event->severity <= SEVERITY_NOTICE &&
           !strcmp(event->rule, "builtin:dotenv");
}

/* Less a look-up of an address, which no flag opens, a refused move, and settings that have a stand-in. */
static bool is_routine(const struct event *event)
{
    return event->severity == SEVERITY_INFO && event->verdict == VERDICT_DENY &&
           !words_have(WORDS("builtin:move", "builtin:registries"), event->rule) &&
           !(event->kind == KIND_DNS && fnmatch("*.arpa", event->target, 0) == 0);
}

/* The program may have needed it after all, as ssh needs a key that is not in its agent. */
static bool is_probe_of_secret(const struct event *event)
{
    return is_routine(event) && !strcmp(event->rule, "builtin:credentials");
}

/* `mv` copies instead, as do the tools that try a hard link first. Others fail, such as `git mv`. */
static bool is_failed_move(const struct event *event)
{
    return !strcmp(event->rule, "builtin:move") && !strcmp(event->op, "rename") &&
           strcmp(basename(event->exe), "mv") != 0;
}

void summary_add(struct summary *summary, const struct event *event)
{
    if (event->kind == KIND_LOST) {
        summary->lost += event->count;
        return;
    }
    if (event->kind == KIND_FILE && !strcmp(event->rule, "builtin:runs-later")) {
        note_path(&summary->runs_later, event->target);
        return;
    }
    /* The store says what still waits at the end. */
    if (!strcmp(event->rule, "builtin:held-back"))
        return;
    struct event flagged;
    if (event->verdict == VERDICT_ALLOW && !strcmp(event->rule, "builtin:unreviewed-in-git")) {
        flagged = *event;
        flagged.verdict = VERDICT_FLAG;
        event = &flagged;
    }
    if (is_hidden_file(event)) {
        note_path(&summary->hidden, event->target);
        return;
    }
    if (is_routine(event))
        note_routine(summary, event);
    if (is_probe_of_secret(event))
        note_path(&summary->probed_secrets, event->target);
    if (is_failed_move(event)) {
        note_path(&summary->not_moved, event->target);
        summary->failed_moves += event->count;
    }
    /* A question is followed by its answer, which is what counts. */
    if (event->severity == SEVERITY_INFO || event->verdict == VERDICT_ALLOW || event->verdict == VERDICT_ASK)
        return;
    summary->verdicts[event->verdict] += event->count;
    for (size_t i = 0; i < summary->group_count; i++) {
        struct event *known = &summary->groups[i].event;
        if (event_repeats(known, event)) {
            known->count += event->count;
            return;
        }
    }
    add_group(summary, event);
}

void summary_add_traffic(struct summary *summary, const char *host, uint64_t bytes_sent)
{
    struct host_traffic moving = {copy_text(host), bytes_sent};
    for (struct host_traffic *place = summary->hosts; place < summary->hosts + HOSTS_MAX; place++)
        if (moving.bytes > place->bytes)
            moving = TAKE(*place, moving);
    summary->other_hosts_bytes += moving.bytes;
    free(moving.name);
}

/* The user's own interrupt is no failure. */
static bool has_failed(const struct summary_spec *spec)
{
    int status = spec->wait_status;
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
    return status && signal != SIGINT && signal != SIGHUP && signal != SIGTERM && signal != SIGPIPE;
}

static void add_heading(struct buffer *out, const struct summary *summary, const struct summary_spec *spec)
{
    static const char *const words[VERDICT_COUNT] = {
        [VERDICT_DENY] = "denied",
        [VERDICT_WOULD_DENY] = "would be denied",
        [VERDICT_FLAG] = "flagged",
    };
    buffer_add_text(out, "agentguard: ");
    display_cell(out, spec->colour ? STYLE_BOLD : NULL, spec->sandbox, 0);
    buffer_format(out, " (%s)", spec->backend);
    const char *separator = ": ";
    for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (summary->verdicts[verdict])
            buffer_format(out, "%s%lu %s", TAKE(separator, ", "), summary->verdicts[verdict], words[verdict]);
    if (summary->failed_moves)
        buffer_format(out, "%s%lu not renamed", TAKE(separator, ", "), summary->failed_moves);
    if (summary->routine_total && has_failed(spec))
        buffer_format(out, "%s%lu routine denial%s", TAKE(separator, ", "), summary->routine_total,
                      summary->routine_total > 1 ? "s" : "");
    if (summary->lost)
        buffer_format(out, "%s%lu events lost", TAKE(separator, ", "), summary->lost);
    buffer_add_text(out, *separator == ':' ? ": no alarms" : "");
}

static const char *start_of(const struct summary_spec *spec)
{
    return spec->request && spec->request->start ? spec->request->start : spec->workspace;
}

/* The end of a long path says more than its start. */
static void add_target(struct buffer *out, const char *target, const struct summary_spec *spec)
{
    AUTO_BUFFER struct buffer path = {0};
    shorten_path(target, spec->home, start_of(spec), &path);
    bool is_long = path.length > TARGET_SHOWN;
    buffer_add_text(out, is_long ? "..." : "");
    AUTO_BUFFER struct buffer shown = {0};
    buffer_add_revealed(&shown, path.data + (is_long ? path.length - TARGET_SHOWN : 0));
    /* Two spaces start the next column, where a name could pass for a fix. */
    for (size_t at = 0; at < shown.length; at++)
        buffer_format(out, text_after(shown.data + at, "  ") ? "\\x%02x" : "%c", shown.data[at]);
}

static void add_subject(struct buffer *out, const struct event *event, const struct summary_spec *spec)
{
    buffer_format(out, "%s%s ", event->verdict == VERDICT_FLAG ? "flagged " : "", event->op);
    add_target(out, event->target, spec);
    if (event->count > 1)
        buffer_format(out, " x%lu", event->count);
}

static void add_row(struct buffer *out, const struct advice *advice, const char *subject, size_t width,
                    const struct summary_spec *spec, const struct fix_context *context)
{
    const struct event *event = advice->event;
    buffer_add_text(out, "  ");
    display_cell(out, spec->colour ? severity_style(event->severity) : NULL, severity_names[event->severity],
                 strlen("critical  "));
    display_cell(out, NULL, subject, width);
    AUTO_BUFFER struct buffer fix = {0};
    bool is_flag = fix_describe(&advice->fix, context, &fix);
    buffer_format(out, is_flag ? "  allow: %s\n" : "  (%s)\n", fix.data);
    if (event->detail && strcmp(event->detail, fix.data) != 0) {
        buffer_add_text(out, "            ");
        buffer_add_escaped(out, event->detail);
        buffer_add_text(out, "\n");
    }
}

static void add_rows(struct buffer *out, const struct summary *summary, const struct summary_spec *spec,
                     const struct fix_context *context)
{
    struct advice rows[GROUPS_SHOWN + ROUTINE_SHOWN] = {0};
    size_t count = 0;
    uint64_t rest = summary->verdicts[VERDICT_DENY] + summary->verdicts[VERDICT_WOULD_DENY] +
                    summary->verdicts[VERDICT_FLAG];
    for (; count < MIN(summary->group_count, GROUPS_SHOWN); count++) {
        rows[count].event = &summary->groups[count].event;
        rest -= rows[count].event->count;
    }
    rest += has_failed(spec) ? summary->routine_total : 0;
    for (size_t i = summary->routine_count; has_failed(spec) && i-- > 0;) {
        rows[count++].event = &summary->routine[i];
        rest -= summary->routine[i].count;
    }
    advise(rows, count, spec->request, context);

    struct buffer subjects[COUNT_OF(rows)] = {0};
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        add_subject(&subjects[i], rows[i].event, spec);
        if (subjects[i].length > width && subjects[i].length <= TARGET_COLUMN_MAX)
            width = subjects[i].length;
    }
    for (size_t i = 0; i < count; i++) {
        add_row(out, &rows[i], subjects[i].data, width, spec, context);
        fix_clear(&rows[i].fix);
        buffer_free(&subjects[i]);
    }
    if (rest) {
        buffer_format(out, "  and %lu more: agentguard log --summary --sandbox ", rest);
        buffer_add_quoted(out, spec->sandbox);
        buffer_add_text(out, "\n");
    }
}

static void add_hosts(struct buffer *out, const struct summary *summary)
{
    for (size_t i = 0; i < HOSTS_MAX && summary->hosts[i].bytes; i++) {
        buffer_add_text(out, i ? ", " : "  sent: ");
        buffer_add_escaped(out, summary->hosts[i].name);
        buffer_add_text(out, " ");
        buffer_add_size(out, summary->hosts[i].bytes);
    }
    if (summary->other_hosts_bytes) {
        buffer_add_text(out, ", others ");
        buffer_add_size(out, summary->other_hosts_bytes);
    }
    buffer_add_text(out, summary->hosts[0].bytes ? "\n" : "");
}

static void add_paths(struct buffer *out, const char *opening, const struct path_list *paths,
                      const struct summary_spec *spec)
{
    if (!paths->shown.count)
        return;
    vector_foreach (path, &paths->shown) {
        buffer_add_text(out, TAKE(opening, ", "));
        add_target(out, *path, spec);
    }
    buffer_add_text(out, paths->more ? ", and more\n" : "\n");
}

static void add_held(struct buffer *out, const struct summary_spec *spec)
{
    size_t files = 0;
    for (size_t at = 0; spec->held && at < spec->held->count; at++) {
        const char *path = spec->held->items[at].path;
        if ((at && !strcmp(path, spec->held->items[at - 1].path)) || files++ >= PATHS_MAX)
            continue;
        buffer_add_text(out, at ? ", " : "  held back: ");
        add_target(out, path, spec);
    }
    if (files > PATHS_MAX)
        buffer_format(out, ", and %zu more", files - PATHS_MAX);
    buffer_add_text(out, files ? " (agentguard review)\n" : "");
}

/* A link takes a flag for where it leads too, if there is one. Only a trial can tell, and that takes time. */
static void add_exposure(struct fix *fix, const char *path, const struct summary_spec *spec,
                         const struct fix_context *context)
{
    AUTO_FREE char *target = read_link(AT_FDCWD, path);
    if (!target) {
        fix_add(fix, FILES_EXPOSE, path, NULL);
        return;
    }
    const struct event read = {
        .kind = KIND_FILE, .op = "read", .verdict = VERDICT_DENY, .target = path, .rule = "builtin:dotenv"};
    struct advice advice = {.event = &read};
    advise_flags(&advice, 1, spec->request, context);
    vector_foreach (flag, &advice.fix.flags)
        fix_add(fix, flag->kind, flag->target, flag->wildcard);
    fix_clear(&advice.fix);
}

static void add_hidden(struct buffer *out, const struct path_list *hidden, const struct summary_spec *spec,
                       const struct fix_context *context)
{
    if (!hidden->shown.count)
        return;
    CLEANUP(fix_clear) struct fix fix = {0};
    /* A path that was cut or redacted would expose nothing. */
    vector_foreach (path, &hidden->shown)
        if (**path == '/' && !strstr(*path, REDACTED))
            add_exposure(&fix, *path, spec, context);
    add_paths(out, "  hidden: ", hidden, spec);
    if (!fix.flags.count)
        return;
    buffer_cut(out, out->length - 1);
    buffer_add_text(out, " (");
    fix_describe(&fix, context, out);
    buffer_add_text(out, ")\n");
}

/* What a login, a shell or a terminal sets for itself is never what a command missed, unless it names it. */
static bool may_be_missed(const char *name, const struct summary_spec *spec, const strings *words)
{
    static const char session[] =
        "@(_|OLDPWD|PS[0-4]|PROMPT*|HIST*|MAIL|MOTD_SHOWN|HOSTNAME|HUSHLOGIN|LESS*|LSCOLORS|ZSH*|BASH_FUNC_*|"
        "SSH_CLIENT|SSH_CONNECTION|SSH_TTY|SSH_AGENT_PID|SUDO_*|GPG_TTY|XDG_SESSION_*|XDG_SEAT*|XDG_VTNR|"
        "XDG_CURRENT_DESKTOP|XDG_MENU_PREFIX|DESKTOP_SESSION|GDMSESSION|GNOME_*|SESSION_MANAGER|WINDOWID|"
        "TMUX|TMUX_PANE|STY|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID)";
    AUTO_FREE char *bare = format_text("$%s", name), *braced = format_text("${%s", name);
    return typed_mentions(words, bare) || typed_mentions(words, braced) ||
           (has_failed(spec) && fnmatch(session, name, FNM_EXTMATCH) != 0);
}

/* A missing credential is the likeliest reason for a tool to fail, so such names come first. */
static void add_variables(struct buffer *out, const struct summary_spec *spec, const strings *words)
{
    size_t count = 0;
    for (int secret = 1; spec->dropped_variables && secret >= 0; secret--)
        vector_foreach (name, spec->dropped_variables)
            if (may_be_missed(*name, spec, words) && name_is_secret(*name, strlen(*name)) == secret &&
                count++ < VARIABLES_SHOWN) {
                buffer_add_text(out, count > 1 ? ", " : "  dropped variables (--env NAME keeps one): ");
                buffer_add_escaped(out, *name);
            }
    if (count > VARIABLES_SHOWN)
        buffer_format(out, ", and %zu more", count - VARIABLES_SHOWN);
    buffer_add_text(out, count ? "\n" : "");
}

/* What the user may have to act on. */
static void add_findings(struct buffer *out, const struct summary *summary, const struct summary_spec *spec)
{
    struct fix_context context =
        advice_context(spec->request, spec->workspace, spec->command, !strcmp(spec->backend, "namespace"));
    context.home = spec->home;
    add_rows(out, summary, spec, &context);
    add_paths(out,
              "  renames denied, as the rules on what is inside would change (copy it, or move it outside): ",
              &summary->not_moved, spec);
    add_hidden(out, &summary->hidden, spec, &context);
    add_variables(out, spec, &context.words);
    add_paths(out, "  changed, so review before running: ", &summary->runs_later, spec);
    add_held(out, spec);
    strings_clear(&context.words);
}

/* What is only for the record. */
static void add_totals(struct buffer *out, const struct summary *summary, const struct summary_spec *spec)
{
    add_paths(out, "  routine probes of secrets, denied: ", &summary->probed_secrets, spec);
    if (spec->changes)
        buffer_format(out, "  %s (agentguard diff, agentguard undo)\n", spec->changes);
    add_hosts(out, summary);
}

char *summary_text(struct summary *summary, const struct summary_spec *spec)
{
    struct buffer out = {0};
    AUTO_BUFFER struct buffer findings = {0}, totals = {0};
    add_heading(&out, summary, spec);
    add_findings(&findings, summary, spec);
    add_totals(&totals, summary, spec);
    if (findings.length) {
        buffer_format(&out, "\n%s%s", findings.data, totals.data);
        return out.data;
    }
    for (char *rest = totals.data, *line; *(line = strsep(&rest, "\n"));)
        buffer_format(&out, "; %s", line + strspn(line, " "));
    buffer_add_text(&out, "\n");
    return out.data;
}
