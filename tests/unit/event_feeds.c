/* Readers that stall, the journal and the metrics. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/log/event_log.h"
#include "daemon/log/feed.h"
#include "event_fixture.h"
#include "lib/base/path.h"
#include "lib/events/event.h"
#include "lib/redact/redact.h"

static sd_event *loop;

static void start(void)
{
    scratch_make();
    cr_assert_geq(sd_event_new(&loop), 0);
}

static void end(void)
{
    sd_event_unref(loop);
    scratch_remove();
}

TestSuite(event_feeds, .init = start, .fini = end);

static void run_loop(void)
{
    while (sd_event_run(loop, 0) > 0)
        continue;
}

/* Everything that a reader gets once it reads. */
static void drain(int fd, struct buffer *got)
{
    enum {
        MOST = 1 << 20
    };
    for (ssize_t size; run_loop(), (size = recv(fd, buffer_room(got, MOST), MOST, MSG_DONTWAIT)) > 0;)
        buffer_cut(got, got->length + (size_t)size);
    buffer_cut(got, got->length);
}

static struct feed *open_feed(int *reader)
{
    int ends[2];
    struct feed *feed;
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    cr_assert_eq(feed_open(loop, ends[0], &feed, &(struct error){0}), 0);
    close(ends[0]);
    *reader = ends[1];
    return feed;
}

static void send_event(struct feed *feed, struct event event)
{
    AUTO_BUFFER struct buffer line = {0};
    event_to_line(&event, &line);
    feed_send(feed, &event, &line);
}

Test(event_feeds, a_stalled_reader_holds_up_nobody_and_is_told_exactly_what_it_missed)
{
    enum {
        FLOOD = 12000
    };
    int readers[2];
    struct feed *feeds[] = {open_feed(&readers[0]), open_feed(&readers[1])};
    struct buffer got[2] = {0};
    for (int i = 0; i <= FLOOD; i++) {
        for (int reader = 0; reader < 2; reader++)
            send_event(feeds[reader], i < FLOOD ? common_event("/flood") : rare_event("/key"));
        if (i % 100 == 0)
            drain(readers[0], &got[0]);
    }
    for (int reader = 0; reader < 2; reader++) {
        drain(readers[reader], &got[reader]);
        json_auto_t *events = parse_lines(got[reader].data);
        uint64_t lost = total_where(events, "kind", "lost");
        cr_assert_eq(lost > 0, reader == 1);
        cr_assert_eq(lost, feeds[reader]->lost);
        cr_assert_eq(total_where(events, "target", "/flood") + lost, FLOOD);
        cr_assert_eq(total_where(events, "target", "/key"), 1);
        feed_close(feeds[reader]);
        buffer_free(&got[reader]);
    }
}

Test(event_feeds, a_reader_that_left_is_an_error_and_no_signal)
{
    int reader;
    struct feed *feed = open_feed(&reader);
    close(reader);
    send_event(feed, common_event("/a"));
    cr_assert_eq(feed_flush(feed), -EPIPE);
    feed_close(feed);
}

static int listen_as_journal(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", scratch("journal"));
    unlink(address.sun_path);
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    cr_assert_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static struct event_log *open_event_log(void)
{
    struct error error;
    struct event_log *event_log;
    struct event_log_spec spec = {
        loop, scratch("log"), scratch("spool"), scratch("journal"), scratch("metrics"), 0};
    cr_assert_eq(event_log_open(&spec, &event_log, &error), 0, "%s", error.text);
    return event_log;
}

/* As the supervisor does it, with its worker. */
static void record(struct event_log *event_log, struct event event)
{
    AUTO_BUFFER struct buffer redacted = {0};
    redact_event(&event, &redacted);
    event_log_record(event_log, 1000, &event);
}

Test(event_feeds, the_journal_gets_fields_that_the_agent_cannot_forge_and_no_secret)
{
    AUTO_CLOSE int journal = listen_as_journal();
    struct event_log *event_log = open_event_log();
    struct event event = rare_event("/a\nPRIORITY=7");
    SET_ARGUMENTS(event, "curl\0https://ada:hunter2@example.com");
    record(event_log, event);
    AUTO_BUFFER struct buffer entry = {0};
    drain(journal, &entry);
    event_log_close(event_log);
    static const char *const fields[] = {
        "MESSAGE=claude-7f3a: deny read /a\\nPRIORITY=7  $ curl ",
        "\nPRIORITY=2\n",
        "\nSYSLOG_IDENTIFIER=agentguard\n",
        "\nAGENTGUARD_SANDBOX=claude-7f3a\n",
        "\nAGENTGUARD_VERDICT=deny\n",
        "\nAGENTGUARD_RULE=builtin:credentials\n",
        "\nAGENTGUARD_JSON={\"v\":1,",
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        assert_holds(entry.data, fields[i]);
    assert_lacks(entry.data, "\nPRIORITY=7");
    assert_lacks(entry.data, "hunter2");
}

Test(event_feeds, no_event_is_too_long_for_the_journal)
{
    AUTO_CLOSE int journal = listen_as_journal();
    struct event_log *event_log = open_event_log();
    AUTO_FREE char *text = memset(allocate(1 << 18, 1), 1, (1 << 18) - 1);
    struct event event = rare_event(text);
    event.sandbox = event.op = event.rule = event.exe = event.cwd = event.argv = text;
    event.argv_length = 1 << 18;
    record(event_log, event);
    AUTO_BUFFER struct buffer entry = {0};
    drain(journal, &entry);
    event_log_close(event_log);
    cr_assert_not_null(strstr(entry.data, "\nAGENTGUARD_VERDICT=deny\n"));
}

Test(event_feeds, a_journal_that_stalls_or_restarts_costs_the_store_nothing)
{
    AUTO_CLOSE int journal = listen_as_journal();
    struct event_log *event_log = open_event_log();
    for (int i = 0; i < 8000; i++)
        record(event_log, common_event("/flood"));
    run_loop();
    json_auto_t *events = stored_events();
    cr_assert_eq(total_where(events, "target", "/flood"), 8000);

    close(TAKE(journal, listen_as_journal()));
    record(event_log, rare_event("/key"));
    AUTO_BUFFER struct buffer entries = {0};
    drain(journal, &entries);
    event_log_close(event_log);
    cr_assert_not_null(strstr(entries.data, "\nAGENTGUARD_TARGET=/key\n"));
    cr_assert_not_null(strstr(entries.data, "\nAGENTGUARD_KIND=lost\n"));
}

Test(event_feeds, metrics_count_repeats_and_losses_and_end_with_the_supervisor)
{
    struct event_log *event_log = open_event_log();
    struct event event = rare_event("/key");
    event.count = 5;
    record(event_log, event);
    record(event_log, event_lost("report", 9, NULL));
    event_log_set_sandboxes(event_log, 2);
    AUTO_BUFFER struct buffer text = {0};
    do {
        sd_event_run(loop, UINT64_MAX);
        buffer_cut(&text, 0);
        cr_assert_eq(read_regular_file(scratch("metrics"), 1 << 20, &text), 0);
    } while (!strstr(text.data, "\nagentguard_sandboxes 2\n"));
    assert_holds(text.data, "_events_total{kind=\"file\",verdict=\"deny\",severity=\"critical\"} 5\n");
    assert_holds(text.data, "_events_total{kind=\"net\",verdict=\"deny\",severity=\"warning\"} 0\n");
    assert_holds(text.data, "_events_lost_total{stage=\"kernel\"} 9\n");
    event_log_close(event_log);
    cr_assert_neq(access(scratch("metrics"), F_OK), 0);
}
