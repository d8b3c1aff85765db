#include "daemon/heartbeat.h"

#include "daemon/sandbox/sandbox.h"
#include "lib/base/clock.h"

#define BEAT_MICROSECONDS (10 * MICROSECONDS)
/* A beat that is later than this was kept from running: the daemon was frozen, or hung. */
#define LATE_MICROSECONDS (60 * MICROSECONDS)
#define ALIVE_FILE "alive"

static void announce_gap(struct supervisor *supervisor, enum severity severity, const char *detail)
{
    if (severity > SEVERITY_NOTICE)
        complain("%s", detail);
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        if (each->walls)
            sandbox_announce(each, NULL,
                             (struct event){.kind = KIND_SANDBOX,
                                            .op = "unsupervised",
                                            .verdict = VERDICT_FLAG,
                                            .severity = severity,
                                            .rule = "builtin:supervisor",
                                            .detail = detail});
}

static int on_beat(sd_event_source *source, uint64_t due, void *userdata)
{
    struct supervisor *supervisor = userdata;
    uint64_t now = due;
    sd_event_now(supervisor->loop, CLOCK_MONOTONIC, &now);
    if (now > due + LATE_MICROSECONDS) {
        AUTO_FREE char *detail = format_text("the daemon did not run for %llu s", (now - due) / MICROSECONDS);
        announce_gap(supervisor, SEVERITY_WARNING, detail);
    }
    event_log_beat(supervisor->event_log);
    sd_event_source_set_time_relative(source, BEAT_MICROSECONDS);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int on_continue(sd_event_source *, const struct signalfd_siginfo *, void *supervisor)
{
    announce_gap(supervisor, SEVERITY_WARNING, "the daemon was stopped by a signal, and is running again");
    return 0;
}

int heartbeat_start(struct supervisor *supervisor, struct error *error)
{
    AUTO_FREE char *path = instance_file(supervisor->spec.instance, ALIVE_FILE, "");
    AUTO_CLOSE int alive = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (alive < 0 && errno == EEXIST)
        announce_gap(supervisor, SEVERITY_WARNING, "the last daemon died, and a new one has taken over");
    int result = sd_event_add_time_relative(supervisor->loop, NULL, CLOCK_MONOTONIC, BEAT_MICROSECONDS, 0,
                                            on_beat, supervisor);
    if (result >= 0)
        result = sd_event_add_signal(supervisor->loop, NULL, SIGCONT, on_continue, supervisor);
    /* systemd then replaces a daemon that hangs. */
    if (result >= 0)
        result = sd_event_set_watchdog(supervisor->loop, true);
    return result < 0 ? fail_system(error, result, "cannot start the daemon's heartbeat") : 0;
}

void heartbeat_stop(struct supervisor *supervisor)
{
    announce_gap(supervisor, SEVERITY_NOTICE, "the daemon is shutting down; the walls stand without it");
    AUTO_FREE char *path = instance_file(supervisor->spec.instance, ALIVE_FILE, "");
    unlink(path);
}
