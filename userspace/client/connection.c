#include "client/connection.h"

#include "lib/base/fd_message.h"
#include "lib/base/process.h"

/* Long enough for a daemon that its socket has only just started. */
#define PATIENCE_SECONDS 180
/* For a supervisor that is seen to be stopped. */
#define STOPPED_SECONDS 5
/* After this long, the user is told what the command is waiting for. */
#define SILENT_SECONDS 15
#define READ_BYTES 4096

void reply_clear(struct reply *reply)
{
    json_decref(TAKE(reply->json, NULL));
    close_descriptor(&reply->descriptor);
    close_descriptor(&reply->connection);
}

strings client_sockets(void)
{
    strings paths = split_words(DAEMON_SOCKET);
    CLEANUP(globfree) glob_t found = {0};
    glob(RUN_DIRECTORY "/*" SOCKET_SUFFIX, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (strcmp(found.gl_pathv[i], DAEMON_SOCKET) != 0)
            vector_push(&paths, copy_text(found.gl_pathv[i]));
    return paths;
}

static void set_patience(int fd, time_t seconds)
{
    const struct timeval patience = {.tv_sec = seconds};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

static int connect_to(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fail_system(error, errno, "cannot make a socket");
    set_patience(fd, PATIENCE_SECONDS);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return TAKE(fd, -1);
    if (errno == ENOENT || errno == ECONNREFUSED)
        return fail(error, ECONNREFUSED, "no daemon is running; start it with: systemctl start agentguard");
    return fail_system(error, errno, "cannot reach %s", path);
}

pid_t client_supervisor(int connection)
{
    struct ucred peer = {0};
    /* From inside, a look at the supervisor in /proc would be an alarm. */
    if (!getenv(SANDBOX_VARIABLE))
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

pid_t client_find_supervisor(const char *socket_path)
{
    AUTO_CLOSE int connection = connect_to(socket_path, &(struct error){0});
    return client_supervisor(connection);
}

static int await_answer(int connection, struct error *error)
{
    bool told = false;
    for (int waited = 1, stopped = 0; waited <= PATIENCE_SECONDS; waited++) {
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){connection, POLLIN, 0}, 1, 1000)) != 0)
            return 0;
        pid_t supervisor = client_supervisor(connection);
        stopped = process_is_stopped(supervisor) ? stopped + 1 : 0;
        if (stopped == STOPPED_SECONDS)
            return fail(
                error, ETIME,
                "the supervisor, process %d, is stopped or frozen; continue it with 'sudo kill -CONT %d', "
                "or restart it",
                supervisor, supervisor);
        /* Our own standalone supervisor is silent while it loads the kernel programs. */
        bool own = waitid(P_PID, supervisor, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
        if (!told && (stopped || (waited >= SILENT_SECONDS && !own))) {
            complain("waiting for the supervisor, which does not answer");
            told = true;
        }
    }
    return fail(error, ETIME, "the supervisor gave no answer in %d seconds; restart it", PATIENCE_SECONDS);
}

/* Looks first, so as to take nothing of what follows the line. */
static int receive_part(struct reply *reply, struct buffer *line)
{
    char *room = buffer_room(line, READ_BYTES);
    ssize_t length = TEMP_FAILURE_RETRY(recv(reply->connection, room, READ_BYTES, MSG_PEEK));
    if (length <= 0)
        return length < 0 ? -errno : -ECONNRESET;
    const char *end = memchr(room, '\n', length);
    length = end ? end + 1 - room : length;
    /* A descriptor comes with the first part. */
    TRY(fd_message_receive(reply->connection, room, length, &reply->descriptor, line->length == 0));
    buffer_cut(line, line->length + length);
    return line->length > REPLY_LINE_MAX ? -EMSGSIZE : 0;
}

static int receive(struct reply *reply, struct error *error)
{
    AUTO_BUFFER struct buffer line = {0};
    do {
        TRY(await_answer(reply->connection, error));
        int result = receive_part(reply, &line);
        if (result < 0)
            return fail_system(error, result, "the supervisor did not answer");
    } while (line.data[line.length - 1] != '\n');

    json_decref(reply->json);
    reply->json = json_loadb(line.data, line.length, 0, NULL);
    if (!json_is_object(reply->json))
        return fail(error, EBADMSG, "the supervisor's answer makes no sense");
    AUTO_FREE char *refusal = json_get_bytes(reply->json, "error");
    return refusal ? fail(error, (int)json_get_number(reply->json, "code"), "%s", refusal) : 0;
}

static int send_request(int connection, const json_t *request, const char *attachment, struct error *error)
{
    AUTO_FREE char *line = json_dumps(request, JSON_COMPACT);
    if (!line || strlen(line) >= REQUEST_LINE_MAX)
        return fail(error, EMSGSIZE, "the request is larger than %d KiB", REQUEST_LINE_MAX >> 10);
    AUTO_FREE char *text = format_text("%s\n%s", line, attachment);
    for (size_t sent = 0, size = strlen(text); sent < size;) {
        ssize_t length = TEMP_FAILURE_RETRY(send(connection, text + sent, size - sent, MSG_NOSIGNAL));
        if (length < 0)
            return fail_system(error, errno, "cannot write to the supervisor");
        sent += length;
    }
    return 0;
}

static int exchange(const char *socket_path, json_t *request, const char *attachment, struct reply *reply,
                    struct error *error)
{
    json_auto_t *owned = request;
    reply_clear(reply);
    TRY(reply->connection = connect_to(socket_path, error));
    TRY(receive(reply, error));
    if (json_get_number(reply->json, "protocol") != PROTOCOL_VERSION)
        return fail(error, EPROTONOSUPPORT, OTHER_VERSION);
    json_object_set(owned, "nonce", json_object_get(reply->json, "nonce"));
    json_object_set_new(owned, "attached", json_integer((json_int_t)strlen(attachment)));
    return send_request(reply->connection, owned, attachment, error) ?: receive(reply, error);
}

json_t *client_request(const char *verb, const char *sandbox)
{
    return json_pack("{ss so}", "do", verb, "name", json_from_bytes(sandbox));
}

json_t *client_request_with(const char *verb, const char *sandbox, const char *format, ...)
{
    json_t *request = client_request(verb, sandbox);
    va_list arguments;
    va_start(arguments, format);
    json_object_update_new(request, json_vpack_ex(NULL, 0, format, arguments));
    va_end(arguments);
    return request;
}

int client_ask(const char *socket_path, json_t *request, struct reply *reply, struct error *error)
{
    return exchange(socket_path, request, "", reply, error);
}

int client_ask_for_sandbox(const char *socket_path, json_t *request, const struct options *options,
                           struct reply *reply, struct error *error)
{
    json_auto_t *owned = request, *policy = request_to_json(&options->request);
    AUTO_FREE char *attachment = json_dumps(policy, JSON_COMPACT);
    if (!attachment || strlen(attachment) > ATTACHMENT_MAX)
        return fail(error, E2BIG, "the options and the environment are larger than %d MiB together",
                    ATTACHMENT_MAX >> 20);
    json_object_set_new(owned, "backend", json_integer(options->backend));
    return exchange(socket_path, json_incref(owned), attachment, reply, error);
}

/* Of several supervisors' answers, the one of the highest rank is told. */
static int rank(int result)
{
    return result == -ECONNREFUSED ? 0 : result == -ESRCH ? 1 : result == 0 ? 2 : 3;
}

/* With no `items` to gather, the first answer is enough. */
static int ask_each(json_t *request, const char *key, json_t *items, struct reply *reply, struct error *error)
{
    json_auto_t *owned = request;
    AUTO_STRINGS strings sockets = client_sockets();
    int outcome = -ECONNREFUSED;
    vector_foreach (path, &sockets) {
        struct error said = {0};
        int result = client_ask(*path, json_incref(owned), reply, &said);
        if (result == 0 && !items)
            return 0;
        if (result == 0)
            json_array_extend(items, json_object_get(reply->json, key));
        if (rank(result) >= rank(outcome)) {
            outcome = result;
            *error = said;
        }
    }
    return outcome;
}

int client_ask_owner(json_t *request, struct reply *reply, struct error *error)
{
    int result = ask_each(request, NULL, NULL, reply, error);
    return result == -ECONNREFUSED ? -ESRCH : result;
}

int client_gather(json_t *request, const char *key, json_t *items, struct error *error)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    return ask_each(request, key, items, &reply, error);
}

int client_subscribe(const char *socket_path, struct error *error)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    TRY(client_ask(socket_path, client_request("subscribe", NULL), &reply, error));
    set_patience(reply.connection, 0);
    return TAKE(reply.connection, -1);
}

int client_policy(const char *name, struct compiled_policy *compiled, struct error *error)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    TRY(client_ask_owner(client_request("image", name), &reply, error));
    struct stat status;
    if (fstat(reply.descriptor, &status) < 0)
        return fail_system(error, errno, "the supervisor sent no policy");
    struct blob blob = {mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, reply.descriptor, 0),
                        status.st_size};
    if (blob.data == MAP_FAILED)
        return fail_system(error, errno, "cannot read the sandbox's policy");
    int result = compiled_policy_read(blob, compiled, error);
    munmap(blob.data, blob.size);
    return result;
}
