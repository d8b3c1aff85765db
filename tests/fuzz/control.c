/*
 * The control protocol, through a real socket and the real table of requests. The input is a byte that says
 * who is calling, then the request after its nonce. The supervisor has one sandbox, with no walls and no
 * cgroup.
 */
#include "daemon/requests/requests.h"
#include "daemon/sandbox/approval.h"
#include "daemon/sandbox/change.h"
#include "daemon/walls/backend.h"
#include "lib/daemon_settings/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static uint8_t role;

/* In the place of job.c: reads the request as a worker would, with no process, and refuses. */
int job_start(const struct job_spec *spec, struct job **, struct error *error)
{
    json_decref(spec->arguments);
    json_auto_t *json = json_loadb(spec->saved->request.data ?: "", spec->saved->request.length, 0, NULL);
    CLEANUP(request_clear) struct policy_request request = {0};
    return request_from_json(json, &request, error) ?: fail(error, EINVAL, "not compiled");
}

int job_start_with_channel(struct job_spec, struct job **, struct error *error)
{
    return fail(error, ENOSYS, "the fuzzer starts no worker");
}

void job_cancel(struct job *)
{
}

void job_wait(struct job *)
{
}

static int serve(struct call *call, struct error *error)
{
    call->peer.inside = role & 1;
    call->peer.privileged = !call->peer.inside && role & 2;
    /* A standalone supervisor attaches nothing, so root cannot reach this machine's cgroups. */
    supervisor.sole_client = call->peer.privileged ? getpid() : 0;
    int result = requests_serve(call, error);
    supervisor.sole_client = 0;
    return result;
}

static void remove_folder(void)
{
    instance_remove(&supervisor.instance);
}

static void start(void)
{
    static char folder[] = "/tmp/fuzz-control-XXXXXX";
    if (!mkdtemp(folder))
        abort();
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    supervisor.instance = (struct instance){.folder = folder, .socket = address.sun_path};
    enforcer.steps = &LSM_STEPS;
    atexit(remove_folder);
    sandbox_observe(changes_observe);
    sandbox_observe(approvals_observe);
    requests_observe_sandboxes();
    AUTO_FREE char *spool = path_from(folder, "spool"), *journal = path_from(folder, "journal");
    if (sd_event_new(&event_loop) < 0 ||
        event_log_open(&(struct event_log_spec){event_loop, folder, spool, journal, NULL, 1 << 20},
                       &supervisor.event_log, NO_ERROR) < 0)
        abort();
    server_open(server_listen(address.sun_path, NO_ERROR), serve);
}

static void settle(void)
{
    while (sd_event_run(event_loop, 0) > 0)
        ;
}

static void add_sandbox(void)
{
    struct saved_state saved = {
        .id = copy_text("1"), .name = copy_text("job"), .command = copy_text("sh"), .owner = getuid()};
    saved.compiled.workspace = copy_text("/w");
    grants_add(&saved.grants, &(struct grant){{FILES_READ, "/a"}, 0});
    sandbox_new(&saved)->stage = STAGE_RUNNING;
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
    FOREACH_SANDBOX (each)
        sandbox_end(each, "");
    while (supervisor.sandbox_count)
        sd_event_run(event_loop, UINT64_MAX);
    /* Whatever was sent, there is an answer. */
    if (read(fd, text, sizeof text) <= 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!event_loop)
        start();
    if (!size)
        return 0;
    role = data[0];
    add_sandbox();
    call(data + 1, size - 1);
    settle();
    CLEANUP(settings_clear) struct settings settings = {0};
    if (role & 4)
        settings_parse("daemon.yaml", (struct blob){(void *)(data + 1), size - 1}, &settings, NO_ERROR);
    return 0;
}
