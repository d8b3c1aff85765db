/* Follows every supervisor. After a restart, the stored log supplies what happened in between. */

#include "client/approval.h"
#include "client/commands.h"
#include "client/connection.h"
#include "client/events/history.h"
#include "client/events/listing.h"
#include "lib/events/log_names.h"

#define SEARCH_MILLISECONDS 500
/* Merged repeats are recorded a little after their time. */
#define LATENESS (5 * NANOSECONDS)
#define SEEN_SLOTS (1 << 16)

struct connection {
    char *socket;
    struct reader reader;
};

struct tail {
    struct listing listing;
    VECTOR(struct connection) connections;
    uint64_t start;  /* stored events before this are not wanted */
    uint64_t latest; /* the time of the newest event so far */
    uint64_t searched;
    bool asked;     /* a call may be held */
    uint64_t *seen; /* times by sequence number, since an event can come both live and from the store */
};

static void connection_clear(struct connection *connection)
{
    reader_clear(&connection->reader);
    free(connection->socket);
}

static void tail_clear(struct tail *tail)
{
    vector_foreach (connection, &tail->connections)
        connection_clear(connection);
    free(tail->connections.items);
    free(tail->seen);
    listing_clear(&tail->listing);
}

static void show(struct tail *tail, const struct event *event)
{
    if (TAKE(tail->seen[event->seq % SEEN_SLOTS], event->time) == event->time)
        return;
    tail->asked |= event->verdict == VERDICT_ASK;
    tail->latest = event->time > tail->latest ? event->time : tail->latest;
    if (listing_wants(&tail->listing, event))
        listing_print(&tail->listing, event);
}

static void catch_up(struct tail *tail)
{
    struct error error;
    struct event event;
    uint64_t since = tail->latest > tail->start + LATENESS ? tail->latest - LATENESS : tail->start;
    CLEANUP(history_clear) struct history history = {0};
    int result = history_add_store(&history, LOG_DIRECTORY, since, &error);
    while (result >= 0 && (result = history_next(&history, &event, &error)) > 0)
        if (event.time >= since)
            show(tail, &event);
    if (result < 0 && result != -ENOENT)
        complain("%s", error.text);
}

static bool is_connected(const struct tail *tail, const char *socket)
{
    vector_foreach (connection, &tail->connections)
        if (!strcmp(connection->socket, socket))
            return true;
    return false;
}

/* Returns whether it found one that is new. `error` says why the first that refused did so. */
static bool search(struct tail *tail, struct error *error)
{
    CLEANUP(strings_clear) strings sockets = {0};
    client_sockets(&sockets);
    size_t before = tail->connections.count;
    fail(error, ECONNREFUSED, "no supervisor is running; 'agentguard log' shows stored events");
    vector_foreach (socket, &sockets) {
        struct error refusal;
        int fd = is_connected(tail, *socket) ? -ECONNREFUSED : client_subscribe(*socket, &refusal);
        if (fd >= 0)
            vector_push(&tail->connections, (struct connection){copy_text(*socket), {.fd = fd}});
        else if (fd != -ECONNREFUSED)
            *error = refusal;
    }
    tail->searched = event_now();
    return tail->connections.count > before;
}

static void receive(struct tail *tail, size_t index)
{
    struct connection *connection = &tail->connections.items[index];
    if (reader_fill(&connection->reader) > 0) {
        for (struct event event; reader_next(&connection->reader, &event);)
            show(tail, &event);
        listing_admit_gaps(&tail->listing, TAKE(connection->reader.damaged, 0),
                           TAKE(connection->reader.newer, 0));
        return;
    }
    bool was_daemon = !strcmp(connection->socket, DAEMON_SOCKET);
    connection_clear(connection);
    *connection = tail->connections.items[--tail->connections.count];
    if (was_daemon || !tail->connections.count)
        complain("the %s has gone; waiting for the next", was_daemon ? "daemon" : "last supervisor");
}

static void wait_for_events(struct tail *tail)
{
    size_t count = tail->connections.count;
    AUTO_FREE struct pollfd *watched = allocate(count, sizeof *watched);
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){.fd = tail->connections.items[i].reader.fd, .events = POLLIN};
    if (poll(watched, count, SEARCH_MILLISECONDS) < 0)
        return;
    while (count--)
        if (watched[count].revents)
            receive(tail, count);
}

int command_tail(int argc, char **argv)
{
    struct error error;
    CLEANUP(tail_clear) struct tail tail = {.asked = true, .seen = allocate(SEEN_SLOTS, sizeof *tail.seen)};
    int result = listing_parse(argc, argv, "interactive", &tail.listing, &error);
    if (result == 0 && *tail.listing.operands)
        result = fail(&error, EINVAL, "tail takes only options; for one sandbox, use --sandbox %s",
                      *tail.listing.operands);
    if (result == 0 && tail.listing.own_flag && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
        result = fail(&error, ENOTTY, "--interactive needs a terminal; a script can use approve and reject");
    tail.start = tail.listing.filter.since ? tail.listing.filter.since : event_now();
    if (result < 0 || !search(&tail, &error)) {
        complain("%s", error.text);
        return result < 0 ? EXIT_USAGE : EXIT_FAILURE;
    }
    if (tail.listing.filter.since)
        catch_up(&tail);
    while (fflush(stdout) == 0 && !ferror(stdout)) {
        if (tail.listing.own_flag && TAKE(tail.asked, false))
            approval_prompt(tail.listing.filter.sandbox);
        fflush(stdout);
        wait_for_events(&tail);
        if (event_now() - tail.searched >= SEARCH_MILLISECONDS * 1000000ULL && search(&tail, &error))
            catch_up(&tail);
    }
    return EXIT_FAILURE;
}
