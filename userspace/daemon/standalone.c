#include "daemon/standalone.h"

#include "daemon/sandbox/sandbox.h"

enum {
    LISTENER = STDERR_FILENO + 1,
    LOCK,
    FIRST_FREE,
};

/* Comes from the wrapper when it is done, or from the kernel when the wrapper dies. */
static int on_terminate(sd_event_source *, const struct signalfd_siginfo *, void *userdata)
{
    struct supervisor *supervisor = userdata;
    if (TAILQ_EMPTY(&supervisor->sandboxes))
        return sd_event_exit(supervisor->loop, 0);
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        sandbox_end(each, "its `run` was killed", NULL);
    return 0;
}

/* Keeps nothing of the wrapper's open but its standard error. */
static int detach(int listener, int lock, struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    listener = fcntl(listener, F_DUPFD_CLOEXEC, FIRST_FREE);
    lock = fcntl(lock, F_DUPFD_CLOEXEC, FIRST_FREE);
    if (dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup3(listener, LISTENER, O_CLOEXEC) < 0 || dup3(lock, LOCK, O_CLOEXEC) < 0 ||
        close_range(FIRST_FREE, ~0U, 0) < 0 || chdir("/") < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0)
        return fail_system(error, errno, "cannot start a supervisor");
    return 0;
}

static _Noreturn void be_supervisor(struct supervisor_spec *spec)
{
    struct error error;
    struct supervisor supervisor;
    if (detach(spec->listener, spec->instance->lock, &error) < 0) {
        spec->complain("%s", error.text);
        _exit(EXIT_FAILURE);
    }
    spec->listener = LISTENER;
    int result = supervisor_open(spec, &supervisor, &error);
    bool wanted = getppid() == spec->sole_client;
    if (result == 0 && wanted &&
        sd_event_add_signal(supervisor.loop, NULL, SIGTERM, on_terminate, &supervisor) >= 0)
        sd_event_loop(supervisor.loop);
    if (result < 0 && wanted && poll(&(struct pollfd){LISTENER, POLLIN, 0}, 1, CLIENT_SECONDS * 1000) > 0)
        server_turn_away(LISTENER, result, &error);
    bool empty = TAILQ_EMPTY(&supervisor.sandboxes);
    supervisor_close(&supervisor);
    unlink(spec->instance->socket);
    if (!instance_store_events(spec->instance))
        spec->complain("cannot write to " LOG_DIRECTORY "; the events wait in %s for the next run or daemon",
                       spec->instance->folder);
    else if (empty)
        instance_remove(spec->instance);
    _exit(EXIT_SUCCESS);
}

int standalone_start(enum backend backend, void (*complain)(const char *format, ...),
                     struct standalone *started, struct error *error)
{
    AUTO_FREE char *id = make_id();
    AUTO_FREE char *name = format_text(STANDALONE_PREFIX "%s", id);
    CLEANUP(instance_close) struct instance instance;
    int result = instance_open(name, &instance, error);
    AUTO_CLOSE int listener = result < 0 ? result : server_listen(instance.socket, error);
    struct supervisor_spec spec = {.instance = &instance,
                                   .listener = listener,
                                   .backend = backend,
                                   .sole_client = getpid(),
                                   .complain = complain};
    pid_t pid = listener < 0 ? listener : fork();
    if (pid == 0)
        be_supervisor(&spec);
    if (pid > 0) {
        *started = (struct standalone){pid, copy_text(instance.socket)};
        return 0;
    }
    result = listener < 0 ? listener : fail_system(error, errno, "cannot start a supervisor");
    instance_remove(&instance);
    return result;
}

void standalone_finish(struct standalone *started)
{
    int status = 0;
    if (started->pid > 0 && kill(started->pid, SIGTERM) == 0 && kill(started->pid, SIGCONT) == 0)
        TEMP_FAILURE_RETRY(waitpid(started->pid, &status, 0));
    if (status != 0)
        instance_bury_dead();
    free(started->socket);
    *started = (struct standalone){0};
}
