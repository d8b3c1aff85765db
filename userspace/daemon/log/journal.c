#include "daemon/log/journal.h"

#include <syslog.h>

#include "lib/base/escape.h"
#include "lib/events/event.h"

/* What `journalctl MESSAGE_ID=...` selects our events by. */
#define MESSAGE_ID "5d0c7e9a41b84f6c9e23a7d1c08b36f4"

static void add_field(struct buffer *entry, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    buffer_format(entry, "AGENTGUARD_%s=", name);
    /* Escaped, so no newline in it can start a field of the agent's choosing. */
    buffer_add_escaped(entry, value);
    buffer_add_text(entry, "\n");
}

static void add_fields(struct buffer *entry, const struct event *event)
{
    static const int priorities[SEVERITY_COUNT] = {LOG_INFO, LOG_NOTICE, LOG_WARNING, LOG_CRIT};
    buffer_add_text(entry, "MESSAGE=");
    display_sentence(event, entry);
    buffer_format(
        entry,
        "\nMESSAGE_ID=" MESSAGE_ID "\nPRIORITY=%d\nSYSLOG_FACILITY=%d\nSYSLOG_IDENTIFIER=agentguard\n"
        "AGENTGUARD_SEQ=%lu\nAGENTGUARD_COUNT=%lu\nAGENTGUARD_PID=%u\nAGENTGUARD_UID=%u\n",
        priorities[event->severity], LOG_FAC(LOG_AUTHPRIV), event->seq, event->count, event->pid, event->uid);
    add_field(entry, "SANDBOX", event->sandbox);
    add_field(entry, "KIND", kind_names[event->kind]);
    add_field(entry, "OP", event->op);
    add_field(entry, "VERDICT", verdict_names[event->verdict]);
    add_field(entry, "SEVERITY", severity_names[event->severity]);
    add_field(entry, "TARGET", event->target);
    add_field(entry, "RULE", event->rule);
    add_field(entry, "EXE", event->exe);
}

static bool reconnect(int fd, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static ssize_t write_entry(int fd, const char *lines, size_t length, void *socket_path)
{
    struct sockaddr_un peer;
    socklen_t peer_size = sizeof peer;
    /* A machine with no journal loses nothing by it. */
    if (getpeername(fd, (struct sockaddr *)&peer, &peer_size) < 0 && !reconnect(fd, socket_path))
        return (ssize_t)length;

    size_t size = (size_t)((const char *)rawmemchr(lines, '\n') - lines) + 1;
    AUTO_BUFFER struct buffer entry = {0};
    AUTO_FREE char *copy = memcpy(allocate(size, 1), lines, size);
    struct event event;
    if (event_from_line(copy, size, &event) == 0)
        add_fields(&entry, &event);
    size_t without_json = entry.length;
    buffer_add_text(&entry, "AGENTGUARD_JSON=");
    buffer_add(&entry, lines, size);

    ssize_t sent = send(fd, entry.data, entry.length, MSG_NOSIGNAL);
    if (sent < 0 && errno == EMSGSIZE)
        sent = send(fd, entry.data, without_json, MSG_NOSIGNAL);
    /* A refusal also disconnects the socket, so the next try finds the journal that took over. */
    return sent < 0 && (errno == EAGAIN || errno == ECONNREFUSED) ? -EAGAIN : (ssize_t)size;
}

int journal_open(sd_event *loop, const char *socket_path, struct feed **feed, struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fail_system(error, errno, "cannot make a socket for the journal");
    int result = feed_open(loop, fd, feed, error);
    if (result == 0)
        feed_set_writer(*feed, write_entry, (void *)socket_path);
    return result;
}
