/*
 * usage: bench-events FOLDER COUNT
 * Takes kernel records of denied reads, all different, the daemon's way into a stored log in FOLDER: decode,
 * redact, format and store. Prints the nanoseconds for each, by the clock and then of this process's
 * processor time. An event that may hold a secret would need root, and agentguard-worker in the same folder.
 */
#include <err.h>
#include <time.h>

#include "daemon/log/event_log.h"
#include "daemon/redaction.h"
#include "daemon/walls/backend.h"

#define TARGET "/home/ada/other-project/node_modules/some-package/00000000.js"
#define PROGRAM "/usr/bin/node"

static double seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void record_all(struct event_log *event_log, struct walls *walls, long count)
{
    struct {
        struct record head;
        char text[sizeof TARGET PROGRAM];
    } record = {{.actor = {4121, 4121, 4100, 1000},
                 .rule = RULE_DEFAULT,
                 .target_length = strlen(TARGET),
                 .exe_length = strlen(PROGRAM),
                 .verdict = VERDICT_DENY,
                 .severity = SEVERITY_NOTICE},
                TARGET PROGRAM};
    record.head.target_device = record.head.exe_device = mounts_find(&walls->mounts, "/")->device;
    uint64_t start = event_now();
    for (long number = 0; number < count; number++) {
        for (char *digit = record.text + strlen(TARGET) - sizeof ".js"; ++*digit > '9'; digit--)
            *digit = '0';
        struct described_record report;
        if (!record_describe(walls, &record.head, sizeof record, &report))
            errx(1, "the record was refused");
        report.event.time = start + 1000 * (uint64_t)number;
        report.event.sandbox = "claude-7f3a";
        redaction_apply(1000, &report.event, NULL);
        event_log_record(event_log, 1000, &report.event);
    }
    event_log_flush(event_log);
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count <= 0 || count >= 100000000)
        errx(2, "usage: bench-events FOLDER COUNT");
    static struct walls walls;
    static struct buffer mountinfo;
    read_regular_file("/proc/self/mountinfo", 1 << 20, &mountinfo);
    mounts_parse((struct blob){mountinfo.data, mountinfo.length}, &walls.mounts);

    struct error error;
    struct event_log *event_log;
    AUTO_FREE char *spool = path_from(argv[1], "spool");
    /* So large that it never rotates, and `log` can read them all. */
    struct event_log_spec spec = {
        .directory = argv[1], .spool = spool, .journal = "", .user_bytes = 1ULL << 40};
    if (sd_event_new(&event_loop) < 0 || !(spec.loop = event_loop) ||
        event_log_open(&spec, &event_log, &error) < 0)
        errx(1, "cannot open a log in %s", argv[1]);
    double clock = seconds(CLOCK_MONOTONIC);
    double processor = seconds(CLOCK_PROCESS_CPUTIME_ID);
    record_all(event_log, &walls, count);
    printf("%.0f %.0f\n", (seconds(CLOCK_MONOTONIC) - clock) * 1e9 / (double)count,
           (seconds(CLOCK_PROCESS_CPUTIME_ID) - processor) * 1e9 / (double)count);
    event_log_close(event_log);
    return 0;
}
