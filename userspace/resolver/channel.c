#include "resolver/channel.h"

#include <semaphore.h>
#include <stdatomic.h>

#include "lib/base/fd_message.h"

static int channel;

static struct waiter {
    atomic_bool taken;
    bool yes;
    sem_t answered;
} waiters[LOOKUPS_MAX];

int channel_open(int socket, int descriptors[RESOLVER_DESCRIPTORS], struct error *error)
{
    struct resolver_setup setup;
    int sent[RESOLVER_DESCRIPTORS];
    if (fd_message_receive(socket, &setup, sizeof setup, sent, COUNT_OF(sent)) < 0)
        return fail(error, EINVAL, "the resolver is not for use by hand: the supervisor starts it");
    for (int i = 0, next = 0; i < RESOLVER_DESCRIPTORS; i++)
        descriptors[i] = setup.is_sent[i] ? sent[next++] : -1;
    channel = socket;
    return 0;
}

static void *hand_out_replies(void *)
{
    struct resolver_reply reply;
    while (TEMP_FAILURE_RETRY(recv(channel, &reply, sizeof reply, 0)) == sizeof reply) {
        struct waiter *waiter = &waiters[reply.id % LOOKUPS_MAX];
        waiter->yes = reply.yes;
        sem_post(&waiter->answered);
    }
    _exit(EXIT_SUCCESS);
}

int channel_listen(struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        sem_init(&waiters[i].answered, 0, 0);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, hand_out_replies, NULL);
    return code ? fail_system(error, code, "the resolver cannot start a thread") : 0;
}

bool channel_ask(struct resolver_request *request)
{
    request->id = 0;
    while (atomic_exchange(&waiters[request->id].taken, true))
        request->id = (request->id + 1) % LOOKUPS_MAX;
    struct waiter *waiter = &waiters[request->id];
    if (TEMP_FAILURE_RETRY(send(channel, request, sizeof *request, MSG_NOSIGNAL)) < 0)
        _exit(EXIT_SUCCESS);
    (void)TEMP_FAILURE_RETRY(sem_wait(&waiter->answered));
    bool yes = waiter->yes;
    atomic_store(&waiter->taken, false);
    return yes;
}
