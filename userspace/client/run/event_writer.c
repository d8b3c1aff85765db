#include "client/run/event_writer.h"

#include "client/run/launch.h"
#include "lib/base/json_bytes.h"
#include "lib/events/event.h"
#include "lib/namespace/join_protocol.h"

#define READ_BYTES (64 << 10)
#define RETRY_MILLISECONDS 100
/* How long to wait for a daemon that is away when the command ends. */
#define RETRIES 50
/* How often to make sure that the supervisor is not stopped. */
#define WATCH_MILLISECONDS 2000

struct work {
    const struct event_writer_spec *spec;
    struct summary *summary;
    struct buffer unread;
    struct buffer unwritten;
    struct buffer scratch;
    int channel; /* -1 once the wrapper has spoken, or died */
    int wait_status;
    char *dead_helper; /* which one, if its death ended the sandbox */
    int file_error;
    int retries;
    bool told; /* the present supervisor knows that the command has ended */
    bool supervisor_away;
    bool unattended; /* the user has been told that the supervisor is away or stopped */
    bool complete;
    bool abandoned;
    bool timed_out;
};

static void take_trailer(struct work *work, const char *line, size_t length)
{
    json_auto_t *trailer = json_loadb(line, length, 0, NULL);
    const json_t *hosts = json_object_get(trailer, TRAILER_KEY);
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *pair = json_array_get(hosts, i);
        AUTO_FREE char *host = json_to_bytes(json_array_get(pair, 0));
        if (host)
            summary_add_traffic(work->summary, host, json_integer_value(json_array_get(pair, 1)));
    }
    work->complete = trailer != NULL;
}

/* A supervisor that was killed in mid-write leaves half a line, which is dropped. */
static void take_line(struct work *work, const char *line, size_t length)
{
    static const char trailer[] = "{\"" TRAILER_KEY "\"";
    if (strncmp(line, trailer, strlen(trailer)) == 0) {
        take_trailer(work, line, length);
        return;
    }
    struct event event;
    buffer_cut(&work->scratch, 0);
    buffer_add(&work->scratch, line, length);
    if (event_from_line(work->scratch.data, length, &event) < 0)
        return;
    if (event.kind == KIND_SANDBOX && strcmp(event.op, "timeout") == 0)
        work->timed_out = true;
    if (event.kind == KIND_SANDBOX && strcmp(event.op, "fail") == 0 && !work->dead_helper)
        work->dead_helper = copy_text(event.target);
    work->spec->on_event(work->spec->context, &event);
    if (work->spec->summary)
        summary_add(work->summary, &event);
    if (work->spec->file >= 0)
        buffer_add(&work->unwritten, line, length);
}

static void write_file(struct work *work)
{
    for (size_t sent = 0; sent < work->unwritten.length && !work->file_error;) {
        ssize_t length = write(work->spec->file, work->unwritten.data + sent, work->unwritten.length - sent);
        if (length < 0)
            work->file_error = errno;
        else
            sent += length;
    }
    buffer_cut(&work->unwritten, 0);
}

static void read_events(struct work *work)
{
    struct buffer *unread = &work->unread;
    ssize_t length = read(work->spec->events, buffer_room(unread, READ_BYTES), READ_BYTES);
    work->supervisor_away = length == 0;
    work->told &= !work->supervisor_away;
    if (length <= 0)
        return;
    buffer_cut(unread, unread->length + length);
    const char *line = unread->data;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1)
        take_line(work, line, end + 1 - line);
    buffer_drop(unread, line - unread->data);
    write_file(work);
}

static void end_sandbox(struct work *work)
{
    const struct event_writer_spec *spec = work->spec;
    int result = spec->finish(spec->context, work->wait_status);
    work->told = result == 0;
    if (result == -ETIME ||
        (result < 0 && work->supervisor_away && (result == -ESRCH || ++work->retries > RETRIES)))
        work->abandoned = true;
}

static void hear_wrapper(struct work *work)
{
    if (read(work->channel, &work->wait_status, sizeof work->wait_status) != sizeof work->wait_status)
        work->wait_status = NO_STATUS;
    close_descriptor(&work->channel);
    /* At once, since the supervisor may be slow to answer. */
    helper_end_sandbox(work->spec->cgroup);
}

static void watch_supervisor(struct work *work)
{
    const struct event_writer_spec *spec = work->spec;
    bool unattended = work->supervisor_away || spec->supervisor_is_stopped(spec->context);
    /* Asking again is what gives up on one that was stopped after it was told. */
    work->told &= !unattended;
    if (TAKE(work->unattended, unattended) != unattended && work->channel >= 0)
        spec->interrupt(spec->context,
                        unattended
                            ? "the supervisor has stopped; the walls stand, but look-ups and held calls get "
                              "no answer, and events wait, until it is back"
                            : "the supervisor is back");
}

static void step(struct work *work)
{
    bool reading = !work->complete && !work->abandoned;
    struct pollfd watched[] = {{reading && !work->supervisor_away ? work->spec->events : -1, POLLIN, 0},
                               {work->channel, POLLIN, 0}};
    bool retrying = reading && (work->supervisor_away || (work->channel < 0 && !work->told));
    bool idle = poll(watched, COUNT_OF(watched), retrying ? RETRY_MILLISECONDS : WATCH_MILLISECONDS) == 0;
    if (reading)
        read_events(work);
    if (reading && work->supervisor_away && !work->complete && !work->spec->supervisor_returns) {
        helper_end_sandbox(work->spec->cgroup);
        work->abandoned = true;
    }
    if (!work->complete && !work->abandoned && (idle || work->supervisor_away))
        watch_supervisor(work);
    if (watched[1].revents)
        hear_wrapper(work);
    if (work->channel < 0 && !work->told && !work->complete && !work->abandoned)
        end_sandbox(work);
}

static int report(struct work *work)
{
    const struct event_writer_spec *spec = work->spec;
    if (spec->summary) {
        AUTO_FREE char *text = summary_text(work->summary, spec->summary);
        fputs(text, stderr);
    }
    if (work->file_error)
        spec->complain("cannot write the events: %s", strerror(work->file_error));
    if (work->abandoned && spec->supervisor_returns)
        spec->complain("the daemon is not running; it will log the last events when it is back");
    else if (work->abandoned)
        spec->complain("the supervisor died or was stopped, so the sandbox was ended");
    if (work->dead_helper)
        spec->complain("%s died, so the sandbox was ended", work->dead_helper);
    if (work->timed_out)
        return EXIT_TIMEOUT;
    bool failed = work->file_error || work->dead_helper || (work->abandoned && !spec->supervisor_returns);
    return failed ? EXIT_OWN_FAILURE : 0;
}

/* Every signal stays blocked, as the wrapper had them. */
static _Noreturn void be_event_writer(const struct event_writer_spec *spec, int channel)
{
    struct error error;
    setsid();
    if (user_become(spec->user, &error) < 0) {
        spec->complain("%s", error.text);
        _exit(EXIT_OWN_FAILURE);
    }
    struct work work = {.spec = spec, .summary = summary_new(), .channel = channel, .wait_status = NO_STATUS};
    while (work.channel >= 0 || !(work.complete || work.abandoned))
        step(&work);
    _exit(work.wait_status == NO_STATUS ? 0 : report(&work));
}

int event_writer_start(const struct event_writer_spec *spec, struct event_writer *writer, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_system(error, errno, "cannot start the reader of events");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return fail_system(error, errno, "cannot start the reader of events");
    if (pid == 0) {
        close(ours);
        be_event_writer(spec, theirs);
    }
    *writer = (struct event_writer){pid, TAKE(ours, -1)};
    return 0;
}

int event_writer_finish(struct event_writer *writer, int wait_status)
{
    int status;
    send(writer->channel, &wait_status, sizeof wait_status, MSG_NOSIGNAL);
    close_descriptor(&writer->channel);
    if (TEMP_FAILURE_RETRY(waitpid(writer->pid, &status, 0)) < 0 || !WIFEXITED(status))
        return EXIT_OWN_FAILURE;
    return WEXITSTATUS(status);
}
