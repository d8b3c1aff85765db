/* The resolver's end of its socket to the supervisor. The process ends when the socket closes. */
#include <semaphore.h>
#include <stdatomic.h>

#include "resolver/resolver.h"

static struct waiter {
    atomic_bool taken;
    bool yes;
    sem_t answered;
} waiters[LOOKUPS_MAX];

static void *hand_out_replies(void *)
{
    struct resolver_reply reply;
    while (TEMP_FAILURE_RETRY(recv(RESOLVER_CHANNEL, &reply, sizeof reply, 0)) == sizeof reply) {
        struct waiter *waiter = &waiters[reply.id % LOOKUPS_MAX];
        waiter->yes = reply.yes;
        sem_post(&waiter->answered);
    }
    _exit(EXIT_SUCCESS);
}

int supervisor_listen(struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        sem_init(&waiters[i].answered, 0, 0);
    int code = pthread_create(&(pthread_t){0}, NULL, hand_out_replies, NULL);
    return code ? fail_system(error, code, "the resolver cannot start a thread") : 0;
}

bool supervisor_ask(struct resolver_request *request)
{
    request->id = 0;
    while (atomic_exchange(&waiters[request->id].taken, true))
        request->id = (request->id + 1) % LOOKUPS_MAX;
    struct waiter *waiter = &waiters[request->id];
    if (TEMP_FAILURE_RETRY(send(RESOLVER_CHANNEL, request, sizeof *request, MSG_NOSIGNAL)) < 0)
        _exit(EXIT_SUCCESS);
    (void)TEMP_FAILURE_RETRY(sem_wait(&waiter->answered));
    bool yes = waiter->yes;
    atomic_store(&waiter->taken, false);
    return yes;
}
