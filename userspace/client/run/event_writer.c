/*
 * The wrapper's second half: it reads the sandbox's events, writes `--events`, runs the panel and prints the
 * summary. It has a session of its own, so it goes on while the job is stopped, and ends the sandbox if the
 * wrapper is killed. The supervisor in turn ends a sandbox whose events have no reader.
 */
#include "client/panel/panel.h"
#include "client/run/run.h"
#include "client/run/summary.h"
#include "client/terminal/screen.h"
#include "client/undo/held.h"
#include "client/undo/runs.h"
#include "lib/base/process.h"
#include "lib/namespace/join_protocol.h"

#define READ_BYTES (64 << 10)
#define RETRY_MILLISECONDS 100
/* How long to wait for a daemon that is away when the command ends. */
#define RETRIES 50
/* How often to make sure that the supervisor is not stopped. */
#define WATCH_MILLISECONDS 2000

struct event_writer {
    struct run *run;
    struct summary *summary;
    struct panel *panel; /* NULL with no relay */
    struct buffer unread, unwritten, scratch;
    int64_t started;
    int channel; /* -1 once the wrapper has sent the wait status, or died */
    int wait_status;
    char *dead_helper; /* which one, if its death ended the sandbox */
    int file_error;
    int retries;
    bool daemon; /* which is started again, as a standalone supervisor is not */
    bool told;   /* the present supervisor knows that the command has ended */
    bool supervisor_away;
    bool warned; /* the user has been told that the supervisor is away or stopped */
    bool timed_out;
    enum {
        READING,
        COMPLETE,
        ABANDONED
    } state;
};

static void take_trailer(struct event_writer *writer, const char *line, size_t length)
{
    json_t *trailer = json_loadb(line, length, 0, NULL), *pair;
    size_t index;
    json_array_foreach (json_object_get(trailer, TRAILER_KEY), index, pair) {
        const char *host = json_to_bytes(json_array_get(pair, 0));
        if (host)
            summary_add_traffic(writer->summary, host, json_integer_value(json_array_get(pair, 1)));
    }
    writer->state = trailer ? COMPLETE : READING;
}

/* A supervisor that was killed in mid-write leaves half a line, which is dropped. */
static void take_event(struct event_writer *writer, const char *line, size_t length)
{
    struct run *run = writer->run;
    struct event event;
    buffer_cut(&writer->scratch, 0);
    buffer_add(&writer->scratch, line, length);
    if (event_from_line(writer->scratch.data, length, &event) < 0)
        return;
    writer->timed_out |= event.kind == KIND_SANDBOX && strcmp(event.op, "timeout") == 0;
    if (event.kind == KIND_SANDBOX && strcmp(event.op, "fail") == 0 && !writer->dead_helper)
        writer->dead_helper = copy_text(event.target);
    if (event.verdict == VERDICT_ASK)
        notify_held_call(run, &event);
    if (writer->panel)
        panel_add_event(writer->panel, &event);
    if (run->on_event)
        run->on_event(run, &event);
    if (!run->options->quiet)
        summary_add(writer->summary, &event);
    if (run->events_file)
        buffer_add(&writer->unwritten, line, length);
}

static void read_events(struct event_writer *writer)
{
    static const char trailer[] = "{\"" TRAILER_KEY "\"";
    struct buffer *unread = &writer->unread, *unwritten = &writer->unwritten;
    ssize_t length = read(writer->run->started.descriptor, buffer_room(unread, READ_BYTES), READ_BYTES);
    writer->supervisor_away = length == 0;
    writer->told &= !writer->supervisor_away;
    if (writer->supervisor_away && writer->panel)
        panel_forget_held_calls(writer->panel);
    if (length <= 0)
        return;
    buffer_cut(unread, unread->length + length);
    const char *line = unread->data;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1)
        (strncmp(line, trailer, strlen(trailer)) ? take_event : take_trailer)(writer, line, end + 1 - line);
    buffer_drop(unread, line - unread->data);
    if (!writer->file_error)
        writer->file_error = -write_whole(writer->run->events_file, unwritten->data, unwritten->length);
    buffer_cut(unwritten, 0);
}

/* -ESRCH means that the supervisor has forgotten the sandbox already. */
static void tell_supervisor(struct event_writer *writer)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_t *request = client_request_with("finish", writer->run->id, "{si}", "status", writer->wait_status);
    int result = client_ask(writer->run->socket, request, &reply, &(struct error){0});
    writer->told = result == 0;
    if (result == -ETIME ||
        (result < 0 && writer->supervisor_away && (result == -ESRCH || ++writer->retries > RETRIES)))
        writer->state = ABANDONED;
}

static bool supervisor_is_stopped(struct run *run)
{
    if (run->supervisor && kill(run->supervisor, 0) < 0 && errno == ESRCH)
        run->supervisor = client_find_supervisor(run->socket) ?: run->supervisor;
    return process_is_stopped(run->supervisor);
}

static void watch_supervisor(struct event_writer *writer)
{
    bool absent = writer->supervisor_away || supervisor_is_stopped(writer->run);
    /* Asking again is what gives up on one that was stopped after it was told. */
    writer->told &= !absent;
    if (TAKE(writer->warned, absent) != absent && writer->channel >= 0)
        notify_terminal(writer->run,
                        absent
                            ? "the supervisor has stopped; the walls stand, but look-ups and held calls get "
                              "no answer, and events wait, until it is back"
                            : "the supervisor is back");
}

static void step(struct event_writer *writer)
{
    bool reading = writer->state == READING;
    struct pollfd watched[] = {
        {reading && !writer->supervisor_away ? writer->run->started.descriptor : -1, POLLIN, 0},
        {writer->channel, POLLIN, 0},
        {writer->run->panel, POLLIN, 0}};
    bool retrying = reading && (writer->supervisor_away || (writer->channel < 0 && !writer->told));
    bool idle = poll(watched, COUNT_OF(watched), retrying ? RETRY_MILLISECONDS : WATCH_MILLISECONDS) == 0;
    if (reading)
        read_events(writer);
    if (writer->state == READING && writer->supervisor_away && !writer->daemon) {
        helper_end_sandbox(writer->run->cgroup);
        writer->state = ABANDONED;
    }
    if (writer->state == READING && (idle || writer->supervisor_away))
        watch_supervisor(writer);
    if (watched[1].revents) {
        if (read(writer->channel, &writer->wait_status, sizeof(int)) != sizeof(int))
            writer->wait_status = NO_STATUS;
        close_descriptor(&writer->channel);
        if (writer->wait_status == NO_STATUS && writer->run->terminal)
            screen_restore(writer->run->terminal);
        /* At once, since the supervisor may be slow to answer. */
        helper_end_sandbox(writer->run->cgroup);
    }
    if (watched[2].revents && !panel_serve(writer->panel))
        close_descriptor(&writer->run->panel);
    if (writer->state == READING && writer->channel < 0 && !writer->told)
        tell_supervisor(writer);
}

/* NULL if the run changed nothing. */
static char *seal_changes(const struct event_writer *writer)
{
    const json_t *answer = writer->run->started.json;
    AUTO_FREE char *folder = json_get_bytes(answer, "undo"), *workspace = json_get_bytes(answer, "workspace");
    if (folder && workspace)
        held_record_run(folder, json_get_text(answer, "name"), workspace, writer->started);
    struct run_totals totals;
    if (!folder || access(folder, F_OK) < 0 ||
        !run_seal_folder(folder, writer->state == COMPLETE, &totals, &(bool){0}))
        return NULL;
    AUTO_FREE char *store = path_folder(folder);
    undo_store_prune_expired(store);
    struct buffer text = {0};
    if (totals_have_changes(&totals))
        buffer_add_totals(&text, &totals);
    return text.data;
}

static int report(const struct event_writer *writer, const char *changes)
{
    const struct run *run = writer->run;
    AUTO_FREE char *held = json_get_bytes(run->started.json, "held");
    AUTO_WAITING struct waiting waiting = NO_WAITING;
    if (held && !run->options->quiet)
        waiting_open(&waiting, held, "");
    const struct summary_spec spec = {
        .sandbox = json_get_text(run->started.json, "name"),
        .backend = backend_name(json_get_number(run->started.json, "backend")),
        .home = run->options->request.home,
        .workspace = json_get_bytes(run->started.json, "workspace"),
        .dropped_variables = &run->environment.dropped,
        .changes = changes,
        .held = &waiting.changes,
        .request = &run->options->request,
        .command = run->argv,
        .wait_status = writer->wait_status,
        .colour = display_wants_colour(STDERR_FILENO),
    };
    if (!run->options->quiet)
        fputs(summary_text(writer->summary, &spec), stderr);
    if (writer->file_error)
        complain("cannot write the events: %s", strerror(writer->file_error));
    if (writer->state == ABANDONED)
        complain(writer->daemon ? "the daemon is not running; it will log the last events when it is back"
                                : "the supervisor died or was stopped, so the sandbox was ended");
    if (writer->dead_helper)
        complain("%s died, so the sandbox was ended", writer->dead_helper);
    bool failed =
        writer->file_error || writer->dead_helper || (writer->state == ABANDONED && !writer->daemon);
    return writer->timed_out ? EXIT_TIMEOUT : failed ? EXIT_OWN_FAILURE : 0;
}

/* Every signal stays blocked, as the wrapper had them. */
static int be_event_writer(struct run *run, int channel, struct error *error)
{
    setsid();
    /* The wrapper's must be the only one, whose closing hangs the command up. */
    if (run->terminal)
        close_descriptor(&run->terminal->master);
    if (user_become(&run->user, error) < 0)
        return complain_of(error, EXIT_OWN_FAILURE);
    struct event_writer writer = {run,
                                  summary_new(),
                                  run->terminal ? panel_new(run) : NULL,
                                  .started = wall_nanoseconds(),
                                  .channel = channel,
                                  .daemon = strcmp(run->socket, DAEMON_SOCKET) == 0};
    while (writer.channel >= 0 || writer.state == READING)
        step(&writer);
    AUTO_FREE char *changes = seal_changes(&writer);
    return writer.wait_status == NO_STATUS ? 0 : report(&writer, changes);
}

/* Its input is a socket, since a pipe would kill the wrapper if the event writer had died. */
int event_writer_start(struct run *run, struct child *writer, struct error *error)
{
    int ends[2], panel[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        (run->terminal && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, panel) < 0) ||
        child_fork(writer, 0) < 0)
        return fail_system(error, errno, "cannot start the reader of events");
    close(ends[writer->pid > 0]);
    close_descriptor(&panel[writer->pid > 0]);
    run->panel = panel[writer->pid == 0];
    if (writer->pid == 0)
        _exit(be_event_writer(run, ends[1], error));
    writer->pipes[STDIN_FILENO] = ends[0];
    return 0;
}

int event_writer_finish(struct child *writer, int wait_status)
{
    send(writer->pipes[STDIN_FILENO], &wait_status, sizeof wait_status, MSG_NOSIGNAL);
    int status = child_wait(writer);
    return status == 0 || status == EXIT_TIMEOUT ? status : EXIT_OWN_FAILURE;
}
