/* Root's program: the machine's daemon, or the standalone supervisor of one `run`. */
#include <systemd/sd-daemon.h>

#include "daemon/auto_attach/auto_attach.h"
#include "daemon/heartbeat.h"
#include "daemon/sandbox/change.h"
#include "lib/base/escape.h"
#include "lib/base/spawn.h"
#include "lib/daemon_settings/settings.h"

#define METRICS_FILE RUN_DIRECTORY "/metrics.prom"

static void report(const struct error *error)
{
    AUTO_FREE char *text = escape_text(error->text);
    complain("%s", text);
}

static int on_hangup(sd_event_source *, const struct signalfd_siginfo *, void *userdata)
{
    struct supervisor *supervisor = userdata;
    struct error error;
    if (auto_attach_configure(supervisor, &error) < 0)
        report(&error);
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        change_queue(each, &(struct change_spec){.cause = CAUSE_RELOAD});
    return 0;
}

static int serve(struct supervisor *supervisor, struct error *error)
{
    TRY(heartbeat_start(supervisor, error));
    /* With no handler, a signal ends the loop. */
    int result = sd_event_add_signal(supervisor->loop, NULL, SIGTERM, NULL, NULL);
    if (result >= 0)
        result = sd_event_add_signal(supervisor->loop, NULL, SIGINT, NULL, NULL);
    if (result >= 0)
        result = sd_event_add_signal(supervisor->loop, NULL, SIGHUP, on_hangup, supervisor);
    if (result >= 0) {
        complain("ready, with the %s back end; sandboxes adopted: %zu",
                 backend_name(enforcer_backend(supervisor->enforcer)), supervisor->sandbox_count);
        sd_notify(false, "READY=1");
        result = sd_event_loop(supervisor->loop);
    }
    if (result < 0)
        return fail_system(error, result, "the event loop failed");
    heartbeat_stop(supervisor);
    return 0;
}

static int run_daemon(enum backend backend, struct error *error)
{
    if (geteuid() != 0)
        return fail(error, EPERM, "the daemon needs root; start it with: sudo systemctl start agentguard");
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    sigaddset(&handled, SIGCONT);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    CLEANUP(settings_clear) struct settings settings = {0};
    CLEANUP(instance_close) struct instance instance;
    TRY(instance_open(DAEMON_INSTANCE, &instance, error));
    TRY(settings_load(SETTINGS_FILE, &settings, error));
    bool activated = sd_listen_fds(true) > 0 &&
                     sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) > 0 &&
                     fcntl(SD_LISTEN_FDS_START, F_SETFL, O_NONBLOCK) == 0;
    /* Before the programs load, so that a client waits for them and starts no supervisor of its own. */
    AUTO_CLOSE int listener = activated ? SD_LISTEN_FDS_START : server_listen(instance.socket, error);
    TRY(listener);
    const struct supervisor_spec spec = {.instance = &instance,
                                         .listener = listener,
                                         .backend = backend,
                                         .metrics = settings.metrics ?: METRICS_FILE,
                                         .log_bytes = settings.log_bytes};
    struct supervisor supervisor;
    int result = supervisor_open(&spec, &supervisor, error) ?: serve(&supervisor, error);
    if (!activated)
        unlink(instance.socket);
    if (result < 0)
        server_turn_away(listener, result, error);
    supervisor_close(&supervisor);
    return result;
}

/* Comes from `run` when it is done, or from the kernel when `run` dies. */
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

static void run_standalone(enum backend backend)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct ucred client = {0};
    getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &client, &(socklen_t){sizeof client});
    struct error error = {0};
    AUTO_FREE char *id = make_id(), *name = format_text(STANDALONE_PREFIX "%s", id);
    CLEANUP(instance_close) struct instance instance;
    int listener = instance_open(name, &instance, &error) ?: server_listen(instance.socket, &error);
    if (listener >= 0)
        snprintf(error.text, sizeof error.text, "%s", instance.socket);
    if (send(STDIN_FILENO, &error, sizeof error, MSG_NOSIGNAL) < 0 || listener < 0 || chdir("/") < 0) {
        instance_remove(&instance);
        return;
    }
    const struct supervisor_spec spec = {
        .instance = &instance, .listener = listener, .backend = backend, .sole_client = client.pid};
    struct supervisor supervisor;
    int result = supervisor_open(&spec, &supervisor, &error);
    bool wanted = getppid() == client.pid;
    if (result == 0 && wanted &&
        sd_event_add_signal(supervisor.loop, NULL, SIGTERM, on_terminate, &supervisor) >= 0)
        sd_event_loop(supervisor.loop);
    if (result < 0 && wanted && poll(&(struct pollfd){listener, POLLIN, 0}, 1, CLIENT_SECONDS * 1000) > 0)
        server_turn_away(listener, result, &error);
    bool empty = TAILQ_EMPTY(&supervisor.sandboxes);
    supervisor_close(&supervisor);
    unlink(instance.socket);
    if (!instance_store_events(&instance))
        complain("cannot write to " LOG_DIRECTORY "; the events wait in %s for the next run or daemon",
                 instance.folder);
    else if (empty)
        instance_remove(&instance);
}

int main(int argc, char **argv)
{
    struct error error;
    const char *mode = argc == 3 ? argv[1] : "";
    enum backend backend = backend_named(argv[argc - 1]);
    if (strcmp(mode, MODE_DAEMON) == 0) {
        prctl(PR_SET_NAME, PROGRAM_NAMES[PROGRAM_DAEMON]);
        if (run_daemon(backend, &error) == 0)
            return EXIT_SUCCESS;
        report(&error);
        return EXIT_FAILURE;
    }
    program_begin(PROGRAM_DAEMON, STDERR_FILENO + 1);
    if (strcmp(mode, MODE_STANDALONE) == 0) {
        run_standalone(backend);
    } else if (strcmp(mode, MODE_CLEAN_UP) == 0) {
        instance_bury_dead();
    } else {
        complain("start this program with: agentguard daemon");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
