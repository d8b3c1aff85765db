#include "client/run/wrapper.h"

#include "client/commands.h"
#include "client/daemon_request.h"
#include "client/run/environment.h"
#include "client/run/event_writer.h"
#include "client/run/events_file.h"
#include "client/run/launch.h"
#include "client/run/notify.h"
#include "client/run/standalone.h"
#include "lib/base/cgroup.h"
#include "lib/base/json_bytes.h"
#include "lib/base/process.h"
#include "lib/events/event.h"
#include "lib/namespace/join_protocol.h"

struct wrapper {
    const struct options *options;
    struct user user;
    const char *socket;
    pid_t supervisor;
    struct attendant attendant;
    struct standalone standalone;
    struct reply started;
    struct environment environment;
    int file;
    int cgroup;
};

static void wrapper_clear(struct wrapper *wrapper)
{
    reply_clear(&wrapper->started);
    standalone_finish(&wrapper->standalone);
    user_clear(&wrapper->user);
    environment_clear(&wrapper->environment);
    close_descriptor(&wrapper->file);
    close_descriptor(&wrapper->cgroup);
}

static const json_t *told(const struct wrapper *wrapper, const char *key)
{
    return json_object_get(wrapper->started.json, key);
}

static int ask(const struct wrapper *wrapper, json_t *request, struct error *error)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_object_set_new(request, "name", json_string(json_string_value(told(wrapper, "id"))));
    return client_ask(wrapper->socket, request, NULL, &reply, error);
}

static int enter(void *wrapper, struct error *error)
{
    return ask(wrapper, json_pack("{ss}", "do", "enter"), error);
}

static int finish(void *wrapper, int wait_status)
{
    struct error ignored;
    return ask(wrapper, json_pack("{ss si}", "do", "finish", "status", wait_status), &ignored);
}

static bool supervisor_is_stopped(void *context)
{
    struct wrapper *wrapper = context;
    if (wrapper->supervisor && kill(wrapper->supervisor, 0) < 0 && errno == ESRCH)
        wrapper->supervisor = client_find_supervisor(wrapper->socket) ?: wrapper->supervisor;
    return process_is_stopped(wrapper->supervisor);
}

static void interrupt(void *context, const char *message)
{
    const struct wrapper *wrapper = context;
    notify_terminal(&wrapper->attendant, message);
}

static void on_event(void *context, const struct event *event)
{
    struct wrapper *wrapper = context;
    attend(&wrapper->attendant, event);
}

/* Else a descriptor of ours would take the place of one that is closed. The command finds it closed. */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        ;
    close_descriptor(&fd);
}

static int start(struct wrapper *wrapper, struct error *error)
{
    const struct options *options = wrapper->options;
    json_auto_t *request = request_new_sandbox("start", options, options->request.command, &wrapper->user);
    AUTO_FREE char *attachment = request_attachment(options);
    int result = client_ask(wrapper->socket, json_incref(request), attachment, &wrapper->started, error);
    if (result == -ECONNREFUSED && getenv(SANDBOX_VARIABLE))
        return fail(error, EPERM, NESTED_RUN);
    if (result == -ECONNREFUSED && geteuid() != 0)
        return fail(
            error, EPERM,
            "no daemon is running; start it with 'sudo systemctl start agentguard', or run this with sudo");
    if (geteuid() != 0 || (result != -ECONNREFUSED && result != -EMEDIUMTYPE))
        return result;
    reply_clear(&wrapper->started);
    result = standalone_start(options->backend, &wrapper->standalone, error);
    wrapper->socket = wrapper->standalone.socket;
    return result < 0
               ? result
               : client_ask(wrapper->socket, json_incref(request), attachment, &wrapper->started, error);
}

static int take_answer(struct wrapper *wrapper, struct error *error)
{
    CLEANUP(compiled_policy_clear) struct compiled_policy compiled = {0};
    AUTO_FREE char *cgroup = json_to_bytes(told(wrapper, "cgroup"));
    const char *name = json_string_value(told(wrapper, "name"));
    if (!cgroup || !name || wrapper->started.descriptors[0] < 0 ||
        !json_to_strings(told(wrapper, "keep"), POLICY_RULES_MAX, &compiled.env_keep) ||
        !json_to_strings(told(wrapper, "set"), POLICY_RULES_MAX, &compiled.env_set))
        return fail(error, EBADMSG, "the supervisor's answer makes no sense");
    wrapper->supervisor = wrapper->standalone.pid ?: client_supervisor(wrapper->started.connection);
    close_descriptor(&wrapper->started.connection);
    /* Where it is not to be seen, the supervisor does all the moving and killing. */
    wrapper->cgroup = cgroup_open(cgroup, error);
    environment_filter(&wrapper->options->request.environment, &compiled, name, &wrapper->environment);
    if (!wrapper->options->quiet)
        show_answer_notices(wrapper->started.json);
    return 0;
}

static int start_event_writer(struct wrapper *wrapper, struct event_writer *writer, struct error *error)
{
    AUTO_FREE char *workspace = json_to_bytes(told(wrapper, "workspace"));
    const struct summary_spec summary = {
        .sandbox = json_string_value(told(wrapper, "name")),
        .backend = backend_name(json_integer_value(told(wrapper, "backend"))),
        .home = wrapper->options->request.home,
        .workspace = workspace,
        .dropped_variables = &wrapper->environment.dropped,
        .colour = display_wants_colour(STDERR_FILENO),
    };
    const struct event_writer_spec spec = {
        .events = wrapper->started.descriptors[0],
        .cgroup = wrapper->cgroup,
        .file = wrapper->file,
        .user = &wrapper->user,
        .summary = wrapper->options->quiet ? NULL : &summary,
        .supervisor_returns = strcmp(wrapper->socket, DAEMON_SOCKET) == 0,
        .finish = finish,
        .supervisor_is_stopped = supervisor_is_stopped,
        .interrupt = interrupt,
        .on_event = on_event,
        .complain = complain,
        .context = wrapper,
    };
    wrapper->attendant =
        (struct attendant){wrapper->options, wrapper->socket, json_string_value(told(wrapper, "id")), 0};
    return event_writer_start(&spec, writer, error);
}

static int run_command(struct wrapper *wrapper, const struct wrapper_spec *spec, bool ignore_children,
                       struct error *error)
{
    const struct launch_spec launching = {
        .argv = spec->argv,
        .environment = wrapper->environment.kept.items,
        .user = &wrapper->user,
        .cgroup = wrapper->cgroup,
        .confined = json_is_true(told(wrapper, "confined")),
        .namespaces = json_integer_value(told(wrapper, "backend")) == BACKEND_NAMESPACE,
        .ignore_children = ignore_children,
        .output = spec->output,
        .enter = enter,
        .complain = complain,
        .context = wrapper,
    };
    struct launch launch;
    struct event_writer writer;
    int result = launch_start(&launching, &launch, error);
    if (result < 0)
        return result;
    result = start_event_writer(wrapper, &writer, error);
    if (result < 0)
        kill(launch.pid, SIGKILL);
    /* The event writer's is then the only one, so the supervisor sees when that dies. */
    close_descriptor(&wrapper->started.descriptors[0]);
    int status = launch_wait(&launch);
    if (result < 0)
        return result;
    helper_end_sandbox(wrapper->cgroup);
    int own = event_writer_finish(&writer, status);
    return own ? W_EXITCODE(own, 0) : status;
}

int wrapper_run(struct options *options, const struct wrapper_spec *spec)
{
    struct policy_request *request = &options->request;
    struct error error;
    bool ignore_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    free(request->command);
    request->command = copy_text(spec->argv[0]);
    request_note_streams(request);
    fill_standard_descriptors();
    fflush(NULL);

    CLEANUP(wrapper_clear)
    struct wrapper wrapper = {.options = options,
                              .socket = spec->socket ?: DAEMON_SOCKET,
                              .started = NO_REPLY,
                              .file = -1,
                              .cgroup = -1};
    int result = options_choose_user(options, &wrapper.user, &error);
    if (result == 0)
        result = start(&wrapper, &error);
    if (result == 0 && spec->events >= 0 && (wrapper.file = fcntl(spec->events, F_DUPFD_CLOEXEC, 0)) < 0)
        result = fail_system(&error, errno, "cannot write the events");
    if (result == 0 && spec->events < 0 && request->events)
        result = wrapper.file = events_file_open(request->events, &wrapper.user, &error);
    if (result >= 0)
        result = take_answer(&wrapper, &error);
    if (result == 0 && spec->variables)
        environment_set(&wrapper.environment, spec->variables);
    if (result == 0)
        result = run_command(&wrapper, spec, ignore_children, &error);
    if (result >= 0)
        return result;
    complain_of(&error);
    return W_EXITCODE(EXIT_OWN_FAILURE, 0);
}
