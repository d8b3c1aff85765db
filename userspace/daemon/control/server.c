#include "daemon/control/server.h"

#include <sys/random.h>

#include "lib/base/clock.h"
#include "lib/base/json_bytes.h"
#include "lib/protocol/control.h"

#define READ_BYTES (16 << 10)
#define REST_MICROSECONDS 100000
#define LINGER_MICROSECONDS 20000

struct connection {
    struct call call;
    struct server *server;
    LIST_ENTRY(connection) link;
    sd_event_source *source;
    sd_event_source *deadline;
    json_int_t nonce;
    size_t attached;
    struct buffer output;
    int descriptor; /* goes with the first byte of the output */
    call_handler on_hangup;
    void *hangup_context;
};

struct server {
    sd_event *loop;
    sd_event_source *source;
    call_handler handler;
    void *context;
    LIST_HEAD(, connection) connections;
};

static void do_nothing(int)
{
}

/*
 * Reading or closing a connection closes any descriptors that its client sent along. A socket that is set to
 * linger would hold the supervisor in that call for as long as the client likes, unless a signal ends the
 * wait.
 */
static void limit_lingering(bool limited)
{
    useconds_t period = limited ? LINGER_MICROSECONDS : 0;
    ualarm(period, period);
}

static void hang_up(int fd)
{
    limit_lingering(true);
    close(fd);
    limit_lingering(false);
}

static void connection_free(struct connection *connection)
{
    if (connection->on_hangup)
        connection->on_hangup(connection->hangup_context, &connection->call);
    LIST_REMOVE(connection, link);
    sd_event_source_disable_unref(connection->source);
    sd_event_source_disable_unref(connection->deadline);
    hang_up(connection->call.connection);
    close_descriptor(&connection->descriptor);
    peer_clear(&connection->call.peer);
    json_decref(connection->call.request);
    buffer_free(&connection->call.attachment);
    buffer_free(&connection->output);
    free(connection);
}

static int on_deadline(sd_event_source *, uint64_t, void *connection)
{
    connection_free(connection);
    return 0;
}

static void stop_watching(struct connection *connection)
{
    connection->source = sd_event_source_disable_unref(connection->source);
    connection->deadline = sd_event_source_disable_unref(connection->deadline);
}

/* Frees the connection if it cannot. */
static void watch(struct connection *connection, uint32_t events, sd_event_io_handler_t handler)
{
    sd_event *loop = connection->server->loop;
    int result =
        sd_event_add_io(loop, &connection->source, connection->call.connection, events, handler, connection);
    if (result >= 0 && !connection->on_hangup)
        result = sd_event_add_time_relative(loop, &connection->deadline, CLOCK_MONOTONIC,
                                            CLIENT_SECONDS * MICROSECONDS, 0, on_deadline, connection);
    if (result < 0)
        connection_free(connection);
}

static void add_message(struct buffer *output, json_t *message)
{
    json_auto_t *owned = message;
    AUTO_FREE char *text = json_dumps(owned, JSON_COMPACT);
    buffer_add_text(output, text ?: "{}");
    buffer_add_text(output, "\n");
}

static json_t *refusal(int result, const struct error *error)
{
    return json_pack("{so si}", "error", json_from_bytes(error->text), "code", -result);
}

/* For a first message, which always fits. */
static void send_short(int fd, json_t *message)
{
    AUTO_BUFFER struct buffer output = {0};
    add_message(&output, message);
    send(fd, output.data, output.length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* False once there is nothing more to do. */
static bool send_output(struct connection *connection)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec part = {connection->output.data, connection->output.length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (connection->descriptor >= 0) {
        struct cmsghdr *header = message.msg_control = control;
        message.msg_controllen = sizeof control;
        *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &connection->descriptor, sizeof(int));
    }
    ssize_t sent = sendmsg(connection->call.connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    close_descriptor(&connection->descriptor);
    buffer_drop(&connection->output, sent);
    return connection->output.length > 0;
}

static int on_writable(sd_event_source *, int, uint32_t, void *connection)
{
    if (!send_output(connection))
        connection_free(connection);
    return 0;
}

void call_answer(struct call *call, json_t *answer, int descriptor)
{
    struct connection *connection = (struct connection *)call;
    stop_watching(connection);
    connection->descriptor = descriptor;
    add_message(&connection->output, answer);
    if (send_output(connection))
        watch(connection, EPOLLOUT, on_writable);
    else
        connection_free(connection);
}

void call_refuse(struct call *call, int result, const struct error *error)
{
    call_answer(call, refusal(result, error), -1);
}

void call_conclude(struct call *call, int result, const struct error *error)
{
    call_answer(call, result < 0 ? refusal(result, error) : NULL, -1);
}

static int on_hung_up(sd_event_source *, int, uint32_t, void *connection)
{
    connection_free(connection);
    return 0;
}

void call_keep(struct call *call, call_handler on_hangup, void *context)
{
    struct connection *connection = (struct connection *)call;
    connection->on_hangup = on_hangup;
    connection->hangup_context = context;
    send_short(call->connection, NULL);
    watch(connection, EPOLLRDHUP, on_hung_up);
}

/*
 * The bytes must come from the process that connected. With the nonce, that shows that it was alive after its
 * pidfd was opened. There is no room for descriptors, so the kernel closes any that are sent.
 */
static int receive(struct call *call, struct error *error)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct iovec part = {buffer_room(&call->attachment, READ_BYTES), READ_BYTES};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t length = recvmsg(call->connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length < 0 && errno == EAGAIN)
        return 0;
    if (length <= 0)
        return fail(error, EBADMSG, "the request is cut short");
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    struct ucred sender = {0};
    if (header && header->cmsg_type == SCM_CREDENTIALS)
        memcpy(&sender, CMSG_DATA(header), sizeof sender);
    if (sender.pid != call->peer.pid)
        return fail(error, EPERM, "a request must come from the process that connected");
    buffer_cut(&call->attachment, call->attachment.length + length);
    return 0;
}

/* Leaves what follows the line in the attachment. */
static int take_line(struct connection *connection, struct error *error)
{
    struct call *call = &connection->call;
    struct buffer *input = &call->attachment;
    const char *end = memchr(input->data, '\n', input->length);
    size_t length = end ? (size_t)(end - input->data) : input->length;
    if (length >= REQUEST_LINE_MAX)
        return fail(error, EMSGSIZE, "the request is larger than %d KiB", REQUEST_LINE_MAX >> 10);
    if (!end)
        return 0;
    call->request = json_loadb(input->data, length, JSON_REJECT_DUPLICATES, NULL);
    buffer_drop(input, length + 1);
    json_int_t nonce;
    json_int_t attached;
    if (json_unpack(call->request, "{sI sI}", "nonce", &nonce, "attached", &attached) < 0 ||
        nonce != connection->nonce)
        return fail(error, EBADMSG, "the request is malformed");
    if (attached < 0 || attached > ATTACHMENT_MAX)
        return fail(error, EMSGSIZE, "the attachment is larger than %d MiB", ATTACHMENT_MAX >> 20);
    connection->attached = attached;
    return 0;
}

static int on_readable(sd_event_source *, int, uint32_t, void *userdata)
{
    struct connection *connection = userdata;
    struct call *call = &connection->call;
    struct error error;
    limit_lingering(true);
    int result = receive(call, &error);
    limit_lingering(false);
    if (result == 0 && !call->request)
        result = take_line(connection, &error);
    if (result == 0 && (!call->request || call->attachment.length < connection->attached))
        return 0;
    if (result == 0)
        result = peer_refresh(&call->peer, &error);
    if (result < 0) {
        call_refuse(call, result, &error);
        return 0;
    }
    buffer_cut(&call->attachment, connection->attached);
    stop_watching(connection);
    connection->server->handler(connection->server->context, call);
    return 0;
}

/* Sandboxes are counted apart, so that an agent cannot keep its user from stopping it. */
static int check_room(const struct server *server, const struct peer *peer, struct error *error)
{
    if (peer->privileged)
        return 0;
    size_t count = 0, all = 0;
    const struct connection *other;
    LIST_FOREACH (other, &server->connections, link) {
        count += other->call.peer.user.uid == peer->user.uid && other->call.peer.inside == peer->inside;
        all++;
    }
    size_t most = peer->inside ? INSIDE_CLIENTS_PER_USER : CLIENTS_PER_USER;
    if (count > most)
        return fail(error, EUSERS, "user %u has %zu connections to the daemon already, which is the limit",
                    peer->user.uid, most);
    /* With subordinate ids, one person is many users. */
    if (all > CLIENTS_MAX)
        return fail(error, EUSERS, "the daemon has %d connections already, which is the limit", CLIENTS_MAX);
    return 0;
}

static int greet(struct connection *connection, struct error *error)
{
    int fd = connection->call.connection;
    TRY(peer_identify(fd, &connection->call.peer, error));
    TRY(check_room(connection->server, &connection->call.peer, error));
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_INSECURE) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0)
        return fail_system(error, errno, "cannot greet the caller");
    /* Any JSON reader holds 53 bits exactly. */
    connection->nonce = (json_int_t)(random >> 11);
    send_short(fd, json_pack("{si sI}", "protocol", PROTOCOL_VERSION, "nonce", connection->nonce));
    return 0;
}

static int on_connection(sd_event_source *, int listener, uint32_t, void *userdata)
{
    struct server *server = userdata;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        /* Out of descriptors, the listener stays ready, and the loop would spin. */
        if (errno == EMFILE || errno == ENFILE)
            usleep(REST_MICROSECONDS);
        return 0;
    }
    struct connection *connection = allocate(1, sizeof *connection);
    *connection = (struct connection){.call.connection = fd, .server = server, .descriptor = -1};
    LIST_INSERT_HEAD(&server->connections, connection, link);
    struct error error;
    int result = greet(connection, &error);
    if (result < 0)
        call_refuse(&connection->call, result, &error);
    else
        watch(connection, EPOLLIN, on_readable);
    return 0;
}

int server_listen(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unlink(path);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || chmod(path, 0666) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail_system(error, errno, "cannot listen on %s", path);
    return TAKE(fd, -1);
}

int server_open(sd_event *loop, int listener, call_handler handler, void *context, struct server **server,
                struct error *error)
{
    signal(SIGALRM, do_nothing);
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    /* Clients learn who last listened, which until now may be systemd or a `run`. */
    listen(listener, SOMAXCONN);
    AUTO_FREE struct server *made = allocate(1, sizeof *made);
    *made = (struct server){.loop = loop, .handler = handler, .context = context};
    int result = sd_event_add_io(loop, &made->source, listener, EPOLLIN, on_connection, made);
    if (result < 0)
        return fail_system(error, result, "cannot serve the control socket");
    *server = TAKE(made, NULL);
    return 0;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    for (struct connection *next, *each = LIST_FIRST(&server->connections); each; each = next) {
        next = LIST_NEXT(each, link);
        connection_free(each);
    }
    sd_event_source_disable_unref(server->source);
    free(server);
}

void server_turn_away(int listener, int result, const struct error *error)
{
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
        send_short(fd, refusal(result, error));
}
