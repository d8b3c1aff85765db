/*
 * The control protocol, through a real socket and the real table of requests. The input is a byte that says
 * who is calling, then the request after its nonce. The supervisor has one sandbox, with no walls and no
 * cgroup.
 */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/control/requests.h"
#include "daemon/sandbox/compile.h"
#include "lib/daemon_settings/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct supervisor supervisor;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static uint8_t role;

/* In place of compile.c: reads what a job would, without the fork, and refuses. */
int compile_start(sd_event *loop, struct compilation *compilation, struct job **job, struct error *error)
{
    (void)loop;
    (void)job;
    const struct buffer *text = &compilation->saved->request;
    json_auto_t *json = json_loadb(text->data, text->length, 0, NULL);
    CLEANUP(request_clear) struct policy_request request = {0};
    return request_from_json(json, &request, error) ?: fail(error, EINVAL, "not compiled");
}

static void serve(void *context, struct call *call)
{
    call->peer.inside = role & 1;
    call->peer.privileged = !call->peer.inside && role & 2;
    /* A private supervisor attaches nothing, so root cannot reach this machine's cgroups. */
    supervisor.spec.sole_client = call->peer.privileged ? getpid() : 0;
    requests_serve(context, call);
}

static void remove_folder(void)
{
    instance_remove(supervisor.spec.instance);
}

static void start(void)
{
    static char folder[] = "/tmp/fuzz-control-XXXXXX";
    static struct instance instance = {.folder = folder, .socket = address.sun_path};
    struct error error;
    if (!mkdtemp(folder))
        abort();
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    supervisor.spec.instance = &instance;
    atexit(remove_folder);
    TAILQ_INIT(&supervisor.sandboxes);
    if (sd_event_new(&supervisor.loop) < 0 ||
        event_log_open(&(struct event_log_spec){.loop = supervisor.loop}, &supervisor.event_log, &error) <
            0 ||
        server_open(supervisor.loop, server_listen(address.sun_path, &error), serve, &supervisor,
                    &supervisor.server, &error) < 0)
        abort();
}

static void settle(void)
{
    supervisor.spec.sole_client = 0;
    while (sd_event_run(supervisor.loop, 0) > 0)
        supervisor.spec.sole_client = 0;
}

static void add_sandbox(void)
{
    struct saved_state saved = {
        .id = copy_text("1"), .name = copy_text("job"), .command = copy_text("sh"), .owner = getuid()};
    saved.compiled.workspace = copy_text("/w");
    grants_add(&saved.grants, &(struct grant){{FILES_READ, "/a"}, 0});
    sandbox_new(&supervisor, &saved)->stage = STAGE_RUNNING;
}

static void call(const uint8_t *data, size_t size)
{
    char text[1024] = "";
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        abort();
    settle();
    const char *nonce = read(fd, text, sizeof text - 1) > 0 ? strstr(text, "\"nonce\"") : NULL;
    if (!nonce)
        abort();
    dprintf(fd, "{%.*s,", (int)strcspn(nonce, "}"), nonce);
    size_t first = size * (role >> 4) / 16;
    send(fd, data, first, MSG_NOSIGNAL);
    settle();
    send(fd, data + first, size - first, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    settle();
    /* Whatever was sent, there is an answer. */
    if (read(fd, text, sizeof text) <= 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!supervisor.loop)
        start();
    if (!size)
        return 0;
    role = data[0];
    add_sandbox();
    call(data + 1, size - 1);
    settle();
    while (!TAILQ_EMPTY(&supervisor.sandboxes))
        sandbox_release(TAILQ_FIRST(&supervisor.sandboxes));

    struct error error;
    CLEANUP(settings_clear) struct settings settings = {0};
    if (role & 4)
        settings_parse("daemon.yaml", (struct blob){(void *)(data + 1), size - 1}, &settings, &error);
    return 0;
}
