/* The stored log keeps every event or counts it, through crashes, a full disk and rotation. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "client/events/events.h"
#include "daemon/log/store.h"
#include "event_fixture.h"
#include "lib/base/path.h"

TestSuite(event_store, .init = scratch_make, .fini = scratch_remove);

static struct store *open_store(uint64_t user_bytes)
{
    struct error error;
    struct store *store;
    if (store_open(scratch("log"), scratch("spool"), user_bytes, &store, &error) < 0)
        cr_assert_fail("%s", error.text);
    return store;
}

static uint64_t add(struct store *store, uid_t owner, struct event event)
{
    AUTO_BUFFER struct buffer line = {0};
    event.seq = ++*store->seq;
    event.time += event.seq;
    event_to_line(&event, &line);
    store_add(store, owner, &line);
    return event.seq;
}

static uint64_t seq_at(const json_t *events, size_t index)
{
    return (uint64_t)json_integer_value(json_object_get(json_array_get(events, index), "seq"));
}

Test(event_store, users_have_their_own_files_and_are_read_in_order_of_time)
{
    struct store *store = open_store(0);
    for (uid_t i = 0; i < 3000; i++)
        add(store, 1000 + i * i % 7, common_event("/a"));
    store_close(store);
    json_auto_t *events = stored_events();
    cr_assert_eq(json_array_size(events), 3000);
    for (size_t i = 0; i < 3000; i++)
        cr_assert_eq(seq_at(events, i), i + 1);
    struct stat status;
    cr_assert_eq(stat(scratch("log/user-1004.jsonl"), &status), 0);
    cr_assert_eq(status.st_mode & 0777, 0640);
}

Test(event_store, a_writer_killed_at_any_moment_loses_and_repeats_nothing)
{
    enum {
        ROUNDS = 40,
        MOST = 1 << 20
    };
    /* 1 for an event that the store took, and 2 for one that was read back. */
    volatile char *fates = mmap(NULL, MOST, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (unsigned seed = 5, round = 0; round < ROUNDS; round++) {
        pid_t child = fork();
        if (!child) {
            struct store *store = open_store(0);
            timer_t timer;
            timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL}, &timer);
            timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + rand_r(&seed) % 3000000},
                          NULL);
            for (uid_t i = 0;; i++) {
                fates[add(store, 1000 + i % 3, common_event("/a"))] = 1;
                if (i % 8 == 0)
                    store_flush(store);
            }
        }
        int status;
        waitpid(child, &status, 0);
        cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        rand_r(&seed);
    }
    store_close(open_store(0));
    json_auto_t *events = stored_events();
    cr_assert_gt(json_array_size(events), 0);
    cr_assert_eq(total_where(events, "kind", "lost"), 0);
    for (size_t i = 0; i < json_array_size(events); i++)
        if (TAKE(fates[seq_at(events, i)], 2) == 2)
            cr_assert_fail("event %lu is there twice", seq_at(events, i));
    cr_assert_null(memchr((char *)fates, 1, MOST), "an event is missing");
}

Test(event_store, half_a_line_from_a_power_cut_is_removed_and_counted)
{
    struct store *store = open_store(0);
    add(store, 1000, common_event("/before"));
    store_close(store);
    scratch_put("log/user-1000.jsonl", "{\"v\":1,\"time\":\"20");
    store = open_store(0);
    add(store, 1000, common_event("/after"));
    store_close(store);
    json_auto_t *events = stored_events();
    cr_assert_eq(total_where(events, "kind", "file"), 2);
    cr_assert_eq(total_where(events, "kind", "lost"), 1);
}

static void limit_files(rlim_t bytes)
{
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY});
}

Test(event_store, what_a_full_disk_refuses_waits_or_is_counted_even_across_a_restart)
{
    struct store *store = open_store(0);
    struct event event = common_event("/a");
    event.count = 3;
    limit_files(10000);
    for (int i = 0; i < 10000; i++)
        add(store, 1000, event);
    for (int i = 0; i < 100; i++)
        add(store, 1000, rare_event("/key"));
    bool complete = store_flush(store);
    uint64_t lost = store->lost;
    store_close(store);
    limit_files(RLIM_INFINITY);
    cr_assert(!complete && lost > 0);

    store_close(open_store(0));
    json_auto_t *events = stored_events();
    cr_assert_eq(total_where(events, "kind", "lost"), lost);
    cr_assert_eq(total_where(events, "target", "/a") + lost, 30000);
    cr_assert_eq(total_where(events, "target", "/key"), 100);
}

Test(event_store, one_user_s_unwritable_file_costs_the_others_nothing)
{
    struct store *store = open_store(0);
    cr_assert_eq(mkdir(scratch("log/user-1000.jsonl"), 0700), 0);
    for (int i = 0; i < 10000; i++) {
        add(store, 1000, common_event("/ada"));
        add(store, 1001, common_event("/bob"));
    }
    cr_assert(!store_flush(store) && store->waiting + store->lost == 10000);
    rmdir(scratch("log/user-1000.jsonl"));
    cr_assert(store_flush(store) && !store->waiting);
    store_close(store);
    json_auto_t *events = stored_events();
    cr_assert_eq(total_where(events, "target", "/bob"), 10000);
    cr_assert_eq(total_where(events, "target", "/ada") + total_where(events, "kind", "lost"), 10000);
}

Test(event_store, a_folder_that_is_removed_or_moved_is_made_again)
{
    struct store *store = open_store(0);
    for (int moved = 0; moved < 2; moved++) {
        cr_assert_eq(moved ? rename(scratch("log"), scratch("old")) : remove_tree(scratch("log")), 0);
        add(store, 1000, rare_event("/key"));
        cr_assert(store_flush(store));
        json_auto_t *events = stored_events();
        cr_assert_eq(total_where(events, "target", "/key"), 1);
    }
    store_close(store);
}

Test(event_store, rotation_bounds_a_flood_keeps_rare_events_and_counts_the_rest)
{
    enum {
        USER_BYTES = 512 << 10,
        FLOOD = 20000
    };
    struct store *store = open_store(USER_BYTES);
    add(store, 1000, rare_event("/home/ada/.ssh/id_ed25519"));
    add(store, 1001, common_event("/bob"));
    for (int i = 0; i < FLOOD; i++) {
        add(store, 1000, common_event("/flood"));
        if (i % 8 == 0)
            store_flush(store);
    }
    store_close(store);

    json_auto_t *events = stored_events();
    cr_assert_eq(total_where(events, "severity", "critical"), 1);
    cr_assert_eq(total_where(events, "target", "/bob"), 1);
    cr_assert_eq(total_where(events, "target", "/flood") + total_where(events, "op", "expire"), FLOOD);
    off_t bytes = 0;
    struct stat status;
    for (int generation = 0; generation < LOG_GENERATIONS; generation++) {
        AUTO_FREE char *name = format_text("log/%s", log_name(1000, generation).text);
        bytes += stat(scratch(name), &status) == 0 ? status.st_size : 0;
    }
    cr_assert(bytes > USER_BYTES / 2 && bytes < 2 * USER_BYTES, "%ld bytes", bytes);
}

Test(event_store, two_supervisors_share_the_log)
{
    for (int i = 0; i < 2; i++) {
        if (fork())
            continue;
        struct store *store;
        store_open(scratch("log"), scratch(i ? "one-spool" : "other-spool"), 256 << 10, &store,
                   &(struct error){0});
        for (int j = 0; j < 3000; j++) {
            add(store, 1000, common_event("/a"));
            store_flush(store);
        }
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    json_auto_t *events = stored_events();
    cr_assert_eq(total_where(events, "kind", "file") + total_where(events, "op", "expire"), 6000);
}

#define VERSION_1_LOG "tests/fuzz/corpus/log_reader/version-1.jsonl"

Test(event_store, a_log_that_version_1_wrote_is_still_read_whole)
{
    struct error error;
    struct event event;
    AUTO_BUFFER struct buffer original = {0};
    AUTO_BUFFER struct buffer rewritten = {0};
    CLEANUP(log_merge_clear) struct log_merge history = {0};
    cr_assert_eq(read_regular_file(VERSION_1_LOG, 1 << 20, &original), 0, "run from the top folder");
    cr_assert_eq(log_merge_add_file(&history, VERSION_1_LOG, &error), 0);
    while (log_merge_next(&history, &event, &error) > 0)
        event_to_line(&event, &rewritten);
    cr_assert_str_eq(rewritten.data, original.data);
}

Test(event_store, damage_costs_only_its_own_lines)
{
    struct event event = common_event("/a");
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "\xef\xbb\xbf");
    event_to_line(&event, &text);
    buffer_format(&text, "\r\n{\"v\":1,\"ti\n{\"v\":9}\n{%*s\n", 3 * EVENT_LINE_MAX, "");
    event_to_line(&event, &text);
    buffer_cut(&text, text.length - 1);
    scratch_put("events", text.data);

    struct error error;
    CLEANUP(log_merge_clear) struct log_merge history = {0};
    cr_assert_eq(log_merge_add_file(&history, scratch("events"), &error), 0);
    int read = 0;
    while (log_merge_next(&history, &event, &error) > 0)
        read++;
    cr_assert(read == 2 && history.damaged == 2 && history.newer == 1, "%d, %lu and %lu", read,
              history.damaged, history.newer);
}
