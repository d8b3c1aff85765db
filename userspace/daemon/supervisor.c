#include "daemon/supervisor.h"

#include "daemon/log/feed.h"
#include "daemon/redaction.h"

struct subscriber {
    LIST_ENTRY(subscriber) link;
    struct feed *feed;
    uid_t uid;
    bool sees_all;
};

struct supervisor supervisor = {.sandboxes = TAILQ_HEAD_INITIALIZER(supervisor.sandboxes)};
static LIST_HEAD(, subscriber) subscribers;

const struct buffer *supervisor_record(uid_t owner, struct event *event, const char *fingerprint)
{
    redaction_apply(owner, event, fingerprint);
    const struct buffer *line = event_log_record(supervisor.event_log, owner, event);
    const struct subscriber *subscriber;
    LIST_FOREACH (subscriber, &subscribers, link)
        if (subscriber->sees_all || subscriber->uid == owner)
            feed_send(subscriber->feed, event, line);
    return line;
}

static void on_hangup(void *context)
{
    AUTO_FREE struct subscriber *subscriber = context;
    LIST_REMOVE(subscriber, link);
    feed_close(subscriber->feed);
}

int supervisor_subscribe(struct call *call, struct error *error)
{
    struct feed *feed;
    TRY(feed_open(event_loop, call->connection, &feed, error));
    struct subscriber *subscriber = allocate(1, sizeof *subscriber);
    subscriber->feed = feed;
    subscriber->uid = call->peer.user.uid;
    subscriber->sees_all = call->peer.privileged || peer_in_group(&call->peer, AUDIT_GROUP);
    LIST_INSERT_HEAD(&subscribers, subscriber, link);
    call_keep(call, on_hangup, subscriber);
    return 0;
}

void supervisor_flush_subscribers(void)
{
    const struct subscriber *subscriber;
    LIST_FOREACH (subscriber, &subscribers, link)
        feed_flush(subscriber->feed);
}
