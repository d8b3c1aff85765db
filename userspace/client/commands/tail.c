/* Follows every supervisor. After a restart, the stored log supplies what happened in between. */
#include "client/approval.h"
#include "client/commands.h"
#include "client/events/events.h"
#include "client/events/listing.h"
#include "lib/events/log_names.h"

#define SEARCH_MILLISECONDS 500
/* Merged repeats are recorded a little after their time. */
#define LATENESS (5 * NANOSECONDS)
#define SEEN_SLOTS (1 << 16)

struct subscription {
    char *socket;
    struct event_reader reader;
};

struct tail {
    struct listing listing;
    VECTOR(struct subscription) subscriptions;
    uint64_t start;  /* stored events before this are not wanted */
    uint64_t latest; /* the time of the newest event so far */
    uint64_t searched;
    bool asked;     /* a call may be held */
    uint64_t *seen; /* times by sequence number, since an event can come both live and from the store */
};

static void show(struct tail *tail, const struct event *event)
{
    if (TAKE(tail->seen[event->seq % SEEN_SLOTS], event->time) == event->time)
        return;
    tail->asked |= event->verdict == VERDICT_ASK;
    tail->latest = MAX(tail->latest, event->time);
    if (listing_wants(&tail->listing, event))
        listing_print(&tail->listing, event);
}

static void catch_up(struct tail *tail)
{
    struct error error;
    struct event event;
    uint64_t since = MAX(tail->latest, tail->start + LATENESS) - LATENESS;
    CLEANUP(log_merge_clear) struct log_merge history = {0};
    int result = log_merge_add_store(&history, LOG_DIRECTORY, since, &error);
    while (result >= 0 && (result = log_merge_next(&history, &event, &error)) > 0)
        if (event.time >= since)
            show(tail, &event);
    if (result < 0 && result != -ENOENT)
        complain("%s", error.text);
}

static bool is_connected(const struct tail *tail, const char *socket)
{
    vector_foreach (subscription, &tail->subscriptions)
        if (!strcmp(subscription->socket, socket))
            return true;
    return false;
}

/* Returns whether it found one that is new. `error` says why the first that refused did so. */
static bool search(struct tail *tail, struct error *error)
{
    AUTO_STRINGS strings sockets = client_sockets();
    size_t before = tail->subscriptions.count;
    fail(error, ECONNREFUSED, "no supervisor is running; 'agentguard log' shows stored events");
    vector_foreach (socket, &sockets) {
        struct error refusal;
        int fd = is_connected(tail, *socket) ? -ECONNREFUSED : client_subscribe(*socket, &refusal);
        if (fd >= 0)
            vector_push(&tail->subscriptions, (struct subscription){copy_text(*socket), {.fd = fd}});
        else if (fd != -ECONNREFUSED)
            *error = refusal;
    }
    tail->searched = event_now();
    return tail->subscriptions.count > before;
}

static void receive(struct tail *tail, size_t index)
{
    struct subscription *subscription = &tail->subscriptions.items[index];
    if (reader_fill(&subscription->reader) > 0) {
        for (struct event event; reader_next(&subscription->reader, &event);)
            show(tail, &event);
        listing_report_gaps(&tail->listing, TAKE(subscription->reader.damaged, 0),
                            TAKE(subscription->reader.newer, 0));
        return;
    }
    bool was_daemon = !strcmp(subscription->socket, DAEMON_SOCKET);
    reader_clear(&subscription->reader);
    free(subscription->socket);
    *subscription = tail->subscriptions.items[--tail->subscriptions.count];
    if (was_daemon || !tail->subscriptions.count)
        complain("the %s has gone; waiting for the next", was_daemon ? "daemon" : "last supervisor");
}

static void wait_for_events(struct tail *tail)
{
    size_t count = tail->subscriptions.count;
    AUTO_FREE struct pollfd *watched = allocate(count, sizeof *watched);
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){.fd = tail->subscriptions.items[i].reader.fd, .events = POLLIN};
    if (poll(watched, count, SEARCH_MILLISECONDS) < 0)
        return;
    while (count--)
        if (watched[count].revents)
            receive(tail, count);
}

int command_tail(struct options *options, struct error *error)
{
    if (options->operand_count) {
        complain("tail takes only options; for one sandbox, use --sandbox %s", options->operands[0]);
        return EXIT_USAGE;
    }
    if (options->interactive && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))) {
        complain("--interactive needs a terminal; a script can use approve and reject");
        return EXIT_USAGE;
    }
    struct tail tail = {listing_start(options, false), .start = options->filter.since ?: event_now(),
                        .asked = true, .seen = allocate(SEEN_SLOTS, sizeof *tail.seen)};
    if (!search(&tail, error))
        return -ECONNREFUSED;
    if (options->filter.since)
        catch_up(&tail);
    while (fflush(stdout) == 0 && !ferror(stdout)) {
        if (options->interactive && TAKE(tail.asked, false))
            approval_prompt(options->filter.sandbox);
        fflush(stdout);
        wait_for_events(&tail);
        if (event_now() - tail.searched >= SEARCH_MILLISECONDS * 1000000ULL && search(&tail, error))
            catch_up(&tail);
    }
    return EXIT_FAILURE;
}
