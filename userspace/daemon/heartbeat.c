#include "daemon/heartbeat.h"

#include "daemon/sandbox/sandbox.h"

#define BEAT_SECONDS 10
/* A beat that is later than this was kept from running: the daemon was frozen, or hung. */
#define LATE_SECONDS 60
#define ALIVE_FILE "alive"

static void announce_gap(enum severity severity, const char *detail)
{
    if (severity > SEVERITY_NOTICE)
        complain("%s", detail);
    FOREACH_SANDBOX (each)
        if (each->walls)
            ANNOUNCE(each, "unsupervised", .verdict = VERDICT_FLAG, .severity = severity,
                     .rule = "builtin:supervisor", .detail = detail);
}

static void beat(void *)
{
    static struct watch timer;
    static time_t due;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (due && now.tv_sec > due + LATE_SECONDS) {
        AUTO_FREE char *detail = format_text("the daemon did not run for %ld s", now.tv_sec - due);
        announce_gap(SEVERITY_WARNING, detail);
    }
    event_log_beat(supervisor.event_log);
    due = now.tv_sec + BEAT_SECONDS;
    watch_delay(&timer, BEAT_SECONDS * MICROSECONDS, beat, NULL);
}

static void on_continue(void *)
{
    announce_gap(SEVERITY_WARNING, "the daemon was stopped by a signal, and is running again");
}

void heartbeat_start(void)
{
    AUTO_FREE char *path = instance_file(&supervisor.instance, ALIVE_FILE, "");
    AUTO_CLOSE int alive = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (alive < 0 && errno == EEXIST)
        announce_gap(SEVERITY_WARNING, "the last daemon died, and a new one has taken over");
    beat(NULL);
    watch_signal(SIGCONT, on_continue);
    /* systemd then replaces a daemon that hangs. */
    sd_event_set_watchdog(event_loop, true);
}

void heartbeat_stop(void)
{
    announce_gap(SEVERITY_NOTICE, "the daemon is shutting down; the walls stand without it");
    AUTO_FREE char *path = instance_file(&supervisor.instance, ALIVE_FILE, "");
    unlink(path);
}
