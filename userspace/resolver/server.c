#include "resolver/server.h"

#include <semaphore.h>

#include "lib/base/user.h"
#include "lib/compiled_policy/host_text.h"
#include "resolver/channel.h"
#include "resolver/lookup.h"

#define IDLE_SECONDS 10
#define THREAD_STACK_BYTES (256 << 10)

/* A datagram, or a connection. */
struct visit {
    struct dns_client client;
    int socket;
    struct sockaddr_storage address;
    socklen_t address_size;
    struct dns_message message;
};

static sem_t free_threads;

static bool receive_all(int socket, void *bytes, size_t size)
{
    return recv(socket, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static void serve_connection(struct visit *visit)
{
    const struct timeval idle = {IDLE_SECONDS, 0};
    setsockopt(visit->socket, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof idle);
    setsockopt(visit->socket, SOL_SOCKET, SO_SNDTIMEO, &idle, sizeof idle);
    /* The last acknowledgement comes from a socket that is gone, so it bears no mark. */
    setsockopt(visit->socket, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int));

    struct dns_message *message = &visit->message;
    for (uint16_t length; receive_all(visit->socket, &length, sizeof length);) {
        message->length = ntohs(length);
        if (!receive_all(visit->socket, message->bytes, message->length) ||
            !lookup_answer(visit->client, message))
            return;
        length = htons(message->length);
        struct iovec parts[] = {{&length, sizeof length}, {message->bytes, message->length}};
        struct msghdr reply = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
        if (sendmsg(visit->socket, &reply, MSG_NOSIGNAL) != (ssize_t)(sizeof length + message->length))
            return;
    }
}

static bool is_connection(const struct visit *visit)
{
    return visit->client.socket >= RESOLVER_TCP4;
}

static void end_visit(struct visit *visit)
{
    if (is_connection(visit))
        close_descriptor(&visit->socket);
    free(visit);
    sem_post(&free_threads);
}

static void *serve(void *argument)
{
    struct visit *visit = argument;
    if (is_connection(visit))
        serve_connection(visit);
    else if (lookup_answer(visit->client, &visit->message))
        sendto(visit->socket, visit->message.bytes, visit->message.length, 0,
               (struct sockaddr *)&visit->address, visit->address_size);
    end_visit(visit);
    return NULL;
}

static bool receive_visit(struct visit *visit, int socket)
{
    struct sockaddr *from = (struct sockaddr *)&visit->address;
    visit->address_size = sizeof visit->address;
    ssize_t result;
    if (is_connection(visit)) {
        result = visit->socket = accept4(socket, from, &visit->address_size, SOCK_CLOEXEC);
    } else {
        visit->socket = socket;
        result = recvfrom(socket, visit->message.bytes, DNS_MESSAGE_MAX, 0, from, &visit->address_size);
        visit->message.length = result;
    }
    union host_address address;
    return result >= 0 && host_address_from_socket(from, &address, &visit->client.port);
}

static void admit_visit(enum resolver_socket kind, int socket, const pthread_attr_t *attributes)
{
    (void)TEMP_FAILURE_RETRY(sem_wait(&free_threads));
    struct visit *visit = reallocate(NULL, 1, sizeof *visit);
    visit->client.socket = kind;
    pthread_t thread;
    if (!receive_visit(visit, socket))
        end_visit(visit);
    else if (pthread_create(&thread, attributes, serve, visit) != 0)
        serve(visit);
}

static int serve_sockets(const int sockets[RESOLVER_SOCKETS], struct error *error)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    sem_init(&free_threads, 0, LOOKUPS_MAX);

    struct pollfd watched[RESOLVER_SOCKETS];
    for (int i = 0; i < RESOLVER_SOCKETS; i++)
        watched[i] = (struct pollfd){.fd = sockets[i], .events = POLLIN};
    while (TEMP_FAILURE_RETRY(poll(watched, RESOLVER_SOCKETS, -1)) > 0)
        for (int i = 0; i < RESOLVER_SOCKETS; i++)
            if (watched[i].revents)
                admit_visit(i, sockets[i], &attributes);
    return fail_system(error, errno, "the resolver cannot wait for queries");
}

static int enter(int *namespace, int kind, struct error *error)
{
    if (*namespace >= 0 && setns(*namespace, kind) < 0)
        return fail_system(error, errno, "the resolver cannot enter the sandbox's namespaces");
    close_descriptor(namespace);
    return 0;
}

int resolver_run(int channel, struct error *error)
{
    int descriptors[RESOLVER_DESCRIPTORS];
    int result = channel_open(channel, descriptors, error);
    if (result == 0)
        result = enter(&descriptors[RESOLVER_NET_NAMESPACE], CLONE_NEWNET, error);
    if (result == 0)
        result = enter(&descriptors[RESOLVER_MOUNT_NAMESPACE], CLONE_NEWNS, error);
    if (result == 0)
        result = user_become(&(struct user){.uid = NOBODY, .gid = NOBODY}, error);
    if (result == 0 && (prctl(PR_SET_DUMPABLE, 0) < 0 || chdir("/") < 0))
        result = fail_system(error, errno, "cannot shield the resolver");
    if (result == 0)
        result = channel_listen(error);
    prctl(PR_SET_NAME, "agentguard-dns");
    return result < 0 ? result : serve_sockets(descriptors, error);
}
