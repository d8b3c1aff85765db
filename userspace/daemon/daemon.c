#include <systemd/sd-daemon.h>

#include "client/commands.h"
#include "client/daemon_request.h"
#include "daemon/auto_attach/auto_attach.h"
#include "daemon/heartbeat.h"
#include "daemon/sandbox/change.h"
#include "daemon/settings.h"

#define METRICS_FILE RUN_DIRECTORY "/metrics.prom"

static int on_hangup(sd_event_source *, const struct signalfd_siginfo *, void *userdata)
{
    struct supervisor *supervisor = userdata;
    struct error error;
    if (auto_attach_configure(supervisor, &error) < 0)
        complain_of(&error);
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        change_queue(each, &(struct change_spec){.cause = CAUSE_RELOAD});
    return 0;
}

static int serve(struct supervisor *supervisor, struct error *error)
{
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
    return result < 0 ? fail_system(error, result, "the event loop failed") : 0;
}

static void block_signals(void)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    sigaddset(&handled, SIGCONT);
    sigprocmask(SIG_BLOCK, &handled, NULL);
}

static int run_daemon(enum backend backend, struct error *error)
{
    if (geteuid() != 0)
        return fail(error, EPERM, "the daemon needs root; start it with: sudo systemctl start agentguard");
    block_signals();
    CLEANUP(settings_clear) struct settings settings = {0};
    CLEANUP(instance_close) struct instance instance;
    TRY(instance_open(DAEMON_INSTANCE, &instance, error));
    TRY(settings_load(SETTINGS_FILE, &settings, error));
    bool activated = sd_listen_fds(true) > 0 &&
                     sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) > 0 &&
                     fcntl(SD_LISTEN_FDS_START, F_SETFL, O_NONBLOCK) == 0;
    /* Before the programs load, so that a client waits for them and does not start a supervisor of its own.
     */
    AUTO_CLOSE int listener = activated ? SD_LISTEN_FDS_START : server_listen(instance.socket, error);
    if (listener < 0)
        return listener;
    const struct supervisor_spec spec = {.instance = &instance,
                                         .listener = listener,
                                         .backend = backend,
                                         .metrics = settings.metrics ?: METRICS_FILE,
                                         .log_bytes = settings.log_bytes,
                                         .complain = complain};
    struct supervisor supervisor;
    int result = supervisor_open(&spec, &supervisor, error);
    if (result == 0)
        result = heartbeat_start(&supervisor, error);
    if (result == 0)
        result = serve(&supervisor, error);
    if (result == 0)
        heartbeat_stop(&supervisor);
    if (!activated)
        unlink(instance.socket);
    if (result < 0)
        server_turn_away(listener, result, error);
    supervisor_close(&supervisor);
    return result;
}

int command_daemon(int argc, char **argv)
{
    static const struct usage usage = {.options = "backend", .example = "daemon [--backend NAME]"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    struct error error;
    return run_daemon(options.backend, &error) < 0 ? complain_of(&error) : EXIT_SUCCESS;
}
