#include "daemon/control/server.h"

#include "lib/protocol/control.h"

#define READ_BYTES (16 << 10)
#define REST_MICROSECONDS 100000
#define LINGER_MICROSECONDS 20000

struct connection {
    struct call call;
    LIST_ENTRY(connection) link;
    struct watch socket;
    struct watch deadline;
    json_int_t nonce;
    size_t attached;
    struct buffer output;
    int descriptor; /* goes with the first byte of the output */
    watch_handler on_hangup;
    void *hangup_context;
};

static LIST_HEAD(, connection) connections;
static int (*serve)(struct call *call, struct error *error);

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

static void stop_watching(struct connection *connection)
{
    watch_stop(&connection->socket);
    watch_stop(&connection->deadline);
}

static void hang_up(void *context)
{
    AUTO_FREE struct connection *connection = context;
    if (connection->on_hangup)
        connection->on_hangup(connection->hangup_context);
    LIST_REMOVE(connection, link);
    stop_watching(connection);
    limit_lingering(true);
    close(connection->call.connection);
    limit_lingering(false);
    close_descriptor(&connection->descriptor);
    peer_clear(&connection->call.peer);
    json_decref(connection->call.request);
    buffer_free(&connection->call.attachment);
    buffer_free(&connection->output);
}

static void await_client(struct connection *connection, uint32_t events, watch_handler handler)
{
    watch_descriptor(&connection->socket, connection->call.connection, events, handler, connection);
    watch_delay(&connection->deadline, CLIENT_SECONDS * MICROSECONDS, hang_up, connection);
}

static json_t *refusal(int result, const struct error *error)
{
    return json_pack("{so si}", "error", json_from_bytes(error->text), "code", -result);
}

/* For a first message, which always fits. */
static void send_short(int fd, json_t *message)
{
    AUTO_FREE char *line = json_line(message);
    send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
    json_decref(message);
}

static void send_output(void *context)
{
    struct connection *connection = context;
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
    if (sent >= 0) {
        close_descriptor(&connection->descriptor);
        buffer_drop(&connection->output, sent);
    }
    if (sent < 0 ? errno != EAGAIN : !connection->output.length)
        hang_up(connection);
    else if (!connection->socket.source)
        await_client(connection, EPOLLOUT, send_output);
}

void call_answer(struct call *call, json_t *answer, int descriptor)
{
    struct connection *connection = (struct connection *)call;
    stop_watching(connection);
    AUTO_FREE char *line = json_line(answer);
    json_decref(answer);
    connection->descriptor = descriptor;
    buffer_add_text(&connection->output, line);
    send_output(connection);
}

void call_refuse(struct call *call, int result, const struct error *error)
{
    call_answer(call, refusal(result, error), -1);
}

void call_keep(struct call *call, watch_handler on_hangup, void *context)
{
    struct connection *connection = (struct connection *)call;
    connection->on_hangup = on_hangup;
    connection->hangup_context = context;
    send_short(call->connection, NULL);
    watch_descriptor(&connection->socket, call->connection, EPOLLRDHUP, hang_up, connection);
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
    limit_lingering(true);
    ssize_t length = recvmsg(call->connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    bool again = length < 0 && errno == EAGAIN;
    limit_lingering(false);
    if (length <= 0)
        return again ? 0 : fail(error, EBADMSG, "the request is cut short");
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
    json_int_t nonce, attached;
    if (json_unpack(call->request, "{sI sI}", "nonce", &nonce, "attached", &attached) < 0 ||
        nonce != connection->nonce)
        return fail(error, EBADMSG, "the request is malformed");
    if (attached < 0 || attached > ATTACHMENT_MAX)
        return fail(error, EMSGSIZE, "the attachment is larger than %d MiB", ATTACHMENT_MAX >> 20);
    connection->attached = attached;
    return 0;
}

static int advance(struct connection *connection, struct error *error)
{
    struct call *call = &connection->call;
    TRY(receive(call, error));
    TRY(call->request ? 0 : take_line(connection, error));
    if (!call->request || call->attachment.length < connection->attached)
        return 0;
    TRY(peer_refresh(&call->peer, error));
    buffer_cut(&call->attachment, connection->attached);
    stop_watching(connection);
    return serve(call, error);
}

static void on_readable(void *connection)
{
    struct error error;
    int result = advance(connection, &error);
    if (result < 0)
        call_refuse(connection, result, &error);
}

/* Sandboxes are counted apart, so that an agent cannot keep its user from stopping it. */
static int check_room(const struct peer *peer, struct error *error)
{
    size_t count = 0, all = 0;
    const struct connection *other;
    LIST_FOREACH (other, &connections, link) {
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
    struct call *call = &connection->call;
    TRY(peer_identify(call->connection, &call->peer, error));
    TRY(call->peer.privileged ? 0 : check_room(&call->peer, error));
    if (setsockopt(call->connection, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0)
        return fail_system(error, errno, "cannot greet the caller");
    /* Any JSON reader holds 53 bits exactly. */
    arc4random_buf(&connection->nonce, sizeof connection->nonce);
    connection->nonce &= (1LL << 53) - 1;
    send_short(call->connection,
               json_pack("{si sI}", "protocol", PROTOCOL_VERSION, "nonce", connection->nonce));
    await_client(connection, EPOLLIN, on_readable);
    return 0;
}

static void on_connection(void *listener)
{
    int fd = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    /* Out of descriptors, the listener stays ready, and the loop would spin. */
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        usleep(REST_MICROSECONDS);
    if (fd < 0)
        return;
    struct connection *connection = allocate(1, sizeof *connection);
    *connection = (struct connection){.call.connection = fd, .descriptor = -1};
    LIST_INSERT_HEAD(&connections, connection, link);
    struct error error;
    int result = greet(connection, &error);
    if (result < 0)
        call_refuse(&connection->call, result, &error);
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

static void on_alarm(int)
{
}

void server_open(int listener, int (*handler)(struct call *call, struct error *error))
{
    static struct watch watch;
    static int watched;
    signal(SIGALRM, on_alarm);
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    /* Clients learn who last listened, which until now may be systemd. */
    listen(listener, SOMAXCONN);
    serve = handler;
    watch_descriptor(&watch, watched = listener, EPOLLIN, on_connection, &watched);
}

void server_turn_away(int listener, int result, const struct error *error)
{
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
        send_short(fd, refusal(result, error));
}
