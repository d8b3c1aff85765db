#include "daemon/control/subscriber.h"

#include "daemon/log/feed.h"

struct subscriber {
    LIST_ENTRY(subscriber) link;
    struct feed *feed;
    uid_t uid;
    bool sees_all;
};

static void on_hangup(void *context, struct call *)
{
    struct subscriber *subscriber = context;
    LIST_REMOVE(subscriber, link);
    feed_close(subscriber->feed);
    free(subscriber);
}

int subscribers_add(struct supervisor *supervisor, struct call *call, struct error *error)
{
    struct feed *feed;
    TRY(feed_open(supervisor->loop, call->connection, &feed, error));
    struct subscriber *subscriber = allocate(1, sizeof *subscriber);
    subscriber->feed = feed;
    subscriber->uid = call->peer.user.uid;
    subscriber->sees_all = call->peer.privileged || peer_in_group(&call->peer, AUDIT_GROUP);
    LIST_INSERT_HEAD(&supervisor->subscribers, subscriber, link);
    call_keep(call, on_hangup, subscriber);
    return 0;
}

void subscribers_send(struct supervisor *supervisor, uid_t owner, const struct event *event,
                      const struct buffer *line)
{
    const struct subscriber *subscriber;
    LIST_FOREACH (subscriber, &supervisor->subscribers, link)
        if (subscriber->sees_all || subscriber->uid == owner)
            feed_send(subscriber->feed, event, line);
}
