#include "daemon/supervisor.h"

#include "daemon/auto_attach/auto_attach.h"
#include "daemon/control/requests.h"
#include "daemon/control/subscriber.h"
#include "daemon/sandbox/adopt.h"
#include "daemon/sandbox/sandbox.h"

/* Room for every sandbox and client. The kernel's usual hard limit is 4096. */
#define DESCRIPTORS 65536

static void prepare_process(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max >= DESCRIPTORS ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}) < 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    umask(022);
}

const struct buffer *supervisor_record(struct supervisor *supervisor, uid_t owner, struct event *event)
{
    const struct buffer *line = event_log_record(supervisor->event_log, owner, event);
    subscribers_send(supervisor, owner, event, line);
    return line;
}

static void on_event(void *sandbox, struct event *event)
{
    if (event->verdict == VERDICT_ASK)
        question_ask(sandbox, event, question_release_call);
    else
        sandbox_record(sandbox, event);
}

static int open_event_log(struct supervisor *supervisor, struct error *error)
{
    AUTO_FREE char *spool = instance_file(supervisor->spec.instance, SPOOL_FILE, "");
    const struct event_log_spec spec = {
        .loop = supervisor->loop,
        .directory = LOG_DIRECTORY,
        .spool = spool,
        .journal = JOURNAL_SOCKET,
        .metrics = supervisor->spec.metrics,
        .user_bytes = supervisor->spec.log_bytes,
    };
    return event_log_open(&spec, &supervisor->event_log, error);
}

int supervisor_open(const struct supervisor_spec *spec, struct supervisor *supervisor, struct error *error)
{
    *supervisor = (struct supervisor){.spec = *spec};
    TAILQ_INIT(&supervisor->sandboxes);
    prepare_process();
    int result = sd_event_new(&supervisor->loop);
    if (result < 0)
        return fail_system(error, result, "cannot make an event loop");
    instance_bury_dead();
    const struct enforcer_spec enforcement = {.loop = supervisor->loop,
                                              .instance = spec->instance->name,
                                              .backend = spec->backend,
                                              .on_event = on_event};
    result = open_event_log(supervisor, error);
    if (result == 0)
        result = enforcer_open(&enforcement, &supervisor->enforcer, error);
    if (result == 0)
        result = adopt_sandboxes(supervisor, error);
    if (result == 0 && !spec->sole_client)
        result = auto_attach_configure(supervisor, error);
    if (result < 0)
        return result;
    return server_open(supervisor->loop, spec->listener, requests_serve, supervisor, &supervisor->server,
                       error);
}

void supervisor_close(struct supervisor *supervisor)
{
    const struct instance *instance = supervisor->spec.instance;
    while (!TAILQ_EMPTY(&supervisor->sandboxes))
        sandbox_release(TAILQ_FIRST(&supervisor->sandboxes));
    auto_attach_close(supervisor->auto_attach);
    server_close(supervisor->server);
    if (supervisor->enforcer)
        enforcer_close(supervisor->enforcer);
    event_log_close(supervisor->event_log);
    sd_event_unref(supervisor->loop);

    CLEANUP(strings_clear) strings states = {0};
    instance_saved_states(instance, &states);
    struct error error;
    if (!states.count && enforcer_remove(instance->name, &error) < 0)
        complain("%s", error.text);
}
