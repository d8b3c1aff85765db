/* Takes datagrams and connections from the sandbox, and serves each in a thread of its own. */
#include <semaphore.h>

#include "resolver/resolver.h"

#define IDLE_SECONDS 10
#define THREAD_STACK_BYTES (256 << 10)

struct dns_client {
    enum resolver_socket kind;
    int socket;
    uint16_t port;
    union socket_address address;
    socklen_t address_size;
    struct dns_message message;
};

static sem_t free_threads;

static bool receive_all(int socket, void *bytes, size_t size)
{
    return recv(socket, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static void serve_connection(struct dns_client *client)
{
    AUTO_CLOSE int socket = client->socket;
    const struct timeval idle = {IDLE_SECONDS, 0};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof idle);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &idle, sizeof idle);
    /* The last acknowledgement comes from a socket that is gone, so it bears no mark. */
    setsockopt(socket, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int));

    struct dns_message *message = &client->message;
    for (uint16_t length; receive_all(socket, &length, sizeof length);) {
        message->length = ntohs(length);
        if (!receive_all(socket, message->bytes, message->length) ||
            !lookup_answer(client->kind, client->port, message))
            return;
        length = htons(message->length);
        struct iovec parts[] = {{&length, sizeof length}, {message->bytes, message->length}};
        struct msghdr reply = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
        if (sendmsg(socket, &reply, MSG_NOSIGNAL) != (ssize_t)(sizeof length + message->length))
            return;
    }
}

static void *serve(void *argument)
{
    AUTO_FREE struct dns_client *client = argument;
    if (client->kind >= RESOLVER_TCP4)
        serve_connection(client);
    else if (lookup_answer(client->kind, client->port, &client->message))
        sendto(client->socket, client->message.bytes, client->message.length, 0, &client->address.any,
               client->address_size);
    sem_post(&free_threads);
    return NULL;
}

static void accept_client(enum resolver_socket kind, int socket, const pthread_attr_t *attributes)
{
    AUTO_FREE struct dns_client *client = reallocate(NULL, 1, sizeof *client);
    struct sockaddr *from = &client->address.any;
    client->kind = kind;
    client->socket = socket;
    client->address_size = sizeof client->address;
    ssize_t result;
    if (kind >= RESOLVER_TCP4)
        result = client->socket = accept4(socket, from, &client->address_size, SOCK_CLOEXEC);
    else
        result = recvfrom(socket, client->message.bytes, DNS_MESSAGE_MAX, 0, from, &client->address_size);
    if (result < 0)
        return;
    client->message.length = result;
    client->port = ntohs(client->address.ipv4.sin_port);
    (void)TEMP_FAILURE_RETRY(sem_wait(&free_threads));
    struct dns_client *served = TAKE(client, NULL);
    if (pthread_create(&(pthread_t){0}, attributes, serve, served) != 0)
        serve(served);
}

int resolver_serve(struct error *error)
{
    TRY(supervisor_listen(error));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    sem_init(&free_threads, 0, LOOKUPS_MAX);

    struct pollfd watched[RESOLVER_SOCKETS];
    for (int kind = 0, fd = RESOLVER_FIRST_SOCKET; kind < RESOLVER_SOCKETS; kind++, fd++)
        watched[kind] = (struct pollfd){.fd = isfdtype(fd, S_IFSOCK) > 0 ? fd : -1, .events = POLLIN};
    while (TEMP_FAILURE_RETRY(poll(watched, RESOLVER_SOCKETS, -1)) > 0)
        for (int kind = 0; kind < RESOLVER_SOCKETS; kind++)
            if (watched[kind].revents)
                accept_client(kind, watched[kind].fd, &attributes);
    return fail_system(error, errno, "the resolver cannot wait for queries");
}
