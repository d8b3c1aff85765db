/* Events as structured journal entries. sd_journal_send would wait for a busy journald, so it is not used. */
#include <syslog.h>

#include "daemon/log/feed.h"
#include "lib/base/escape.h"

#define JSON_FIELD "AGENTGUARD_JSON="
/* An entry is about this many times as long as its line. */
#define ENTRY_GROWTH 3
/* With no more than this in each field, an entry without its line fits in one datagram. */
#define MESSAGE_BYTES_MAX (64 << 10)
#define FIELD_BYTES_MAX (4 * EVENT_FIELD_MAX)
/* What `journalctl MESSAGE_ID=...` selects our events by. */
#define MESSAGE_ID "5d0c7e9a41b84f6c9e23a7d1c08b36f4"

static void add_field(struct buffer *entry, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    size_t limit = entry->length + FIELD_BYTES_MAX;
    buffer_format(entry, "AGENTGUARD_%s=", name);
    /* Escaped, so no newline in it can start a field of the agent's choosing. */
    buffer_add_escaped(entry, value);
    buffer_cut(entry, MIN(entry->length, limit));
    buffer_add_text(entry, "\n");
}

/* In the queue, a NUL ends each entry. */
static void encode_entry(const struct event *event, const struct buffer *line, struct buffer *entry)
{
    static const int priorities[SEVERITY_COUNT] = {LOG_INFO, LOG_NOTICE, LOG_WARNING, LOG_CRIT};
    size_t limit = entry->length + MESSAGE_BYTES_MAX;
    buffer_add_text(entry, "MESSAGE=");
    display_sentence(event, entry);
    buffer_cut(entry, MIN(entry->length, limit));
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
    buffer_add_text(entry, JSON_FIELD);
    buffer_add(entry, line->data, line->length + 1);
}

bool journal_connect(struct feed *feed)
{
    struct sockaddr_un peer;
    return getpeername(feed->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 ||
           connect(feed->fd, (struct sockaddr *)&feed->journal_address, sizeof peer) == 0;
}

static ssize_t write_entry(struct feed *feed, const char *entries, size_t length)
{
    if (!journal_connect(feed))
        return (ssize_t)length;
    size_t size = strlen(entries);
    ssize_t sent = send(feed->fd, entries, size, MSG_NOSIGNAL);
    if (sent < 0 && errno == EMSGSIZE)
        sent = send(feed->fd, entries, strstr(entries, "\n" JSON_FIELD) + 1 - entries, MSG_NOSIGNAL);
    /* A refusal also disconnects the socket, so the next try finds the journal that took over. */
    return sent < 0 && (errno == EAGAIN || errno == ECONNREFUSED) ? -EAGAIN : (ssize_t)size + 1;
}

int journal_open(sd_event *loop, const char *socket_path, struct feed **feed, struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fail_system(error, errno, "cannot make a socket for the journal");
    TRY(feed_open(loop, fd, feed, error));
    struct feed *journal = *feed;
    journal->encode = encode_entry;
    journal->write = write_entry;
    journal->queue_bytes *= ENTRY_GROWTH;
    journal->journal_address.sun_family = AF_UNIX;
    snprintf(journal->journal_address.sun_path, sizeof journal->journal_address.sun_path, "%s", socket_path);
    return 0;
}
