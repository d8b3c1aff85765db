/* Gets a sandbox from a supervisor, and sees the command through. */
#include <linux/openat2.h>
#include <sys/fsuid.h>

#include "client/run/agent_choice.h"
#include "client/run/run.h"
#include "lib/base/cgroup.h"
#include "lib/compiled_policy/gates.h"
#include "lib/namespace/join_protocol.h"

static int open_to_append(const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC | flags, 0600, resolve};
    long fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    return fd < 0 ? -errno : (int)fd;
}

/* Root opens it as the user where that user can. */
static int open_as(const char *path, const struct user *user)
{
    int gid = setfsgid(user->gid);
    int uid = setfsuid(user->uid);
    int fd = open_to_append(path, O_NOFOLLOW, 0);
    setfsuid(uid);
    setfsgid(gid);
    return fd == -EACCES && geteuid() == 0 ? open_to_append(path, 0, RESOLVE_NO_SYMLINKS) : fd;
}

/* The file of --events may lie where an earlier sandbox could plant a link. */
static int open_events_file(const char *path, const struct user *user, struct error *error)
{
    bool names_descriptor =
        !strstr(path, "..") && (path_within(path, "/dev/fd") || path_within(path, "/proc/self/fd") ||
                                strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0);
    int fd = names_descriptor ? open_to_append(path, 0, 0) : open_as(path, user);
    if (fd == -ELOOP)
        return fail(
            error, ELOOP,
            "--events %s leads through a symbolic link, which a sandbox could have made; give the real path",
            path);
    return fd < 0 ? fail_system(error, fd, "cannot open %s", path) : fd;
}

int run_keep_events(struct run *run, struct error *error)
{
    AUTO_CLOSE int file = memfd_create("events", MFD_CLOEXEC);
    run->events_file = file < 0 ? -1 : fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return run->events_file < 0 ? fail_system(error, errno, "cannot keep the events") : 0;
}

/* Else a descriptor of ours would take the place of one that is closed. The command finds it closed. */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        ;
    close_descriptor(&fd);
}

static int ask_to_start(struct run *run, struct error *error)
{
    json_t *request =
        client_request_with("start", run->options->name, "{so so*}", "command", json_from_bytes(run->argv[0]),
                            "user", run->user.uid == getuid() ? NULL : user_to_json(&run->user));
    return client_ask_for_sandbox(run->socket, request, run->options, &run->started, error);
}

static int start_sandbox(struct run *run, struct standalone *standalone, struct error *error)
{
    int result = ask_to_start(run, error);
    if (result == -ECONNREFUSED && getenv(SANDBOX_VARIABLE))
        return fail(error, EPERM, NESTED_RUN);
    if (result == -ECONNREFUSED && geteuid() != 0 && run->options->enabled)
        return fail(
            error, EPERM,
            "%s was not started, since no daemon is running to guard it; start that with 'sudo systemctl "
            "start agentguard', or stop guarding it with 'agentguard disable %s'",
            run->argv[0], run->argv[0]);
    if (result == -ECONNREFUSED && geteuid() != 0)
        return fail(
            error, EPERM,
            "no daemon is running; start it with 'sudo systemctl start agentguard', or run this with sudo");
    if (geteuid() != 0 || (result != -ECONNREFUSED && result != -EMEDIUMTYPE))
        return result;
    reply_clear(&run->started);
    TRY(standalone_start(run->options->backend, standalone, error));
    run->socket = standalone->socket;
    run->supervisor = standalone->pid;
    return ask_to_start(run, error);
}

static int take_answer(struct run *run, struct error *error)
{
    const json_t *answer = run->started.json;
    struct compiled_policy compiled = {0};
    const char *cgroup = json_get_bytes(answer, "cgroup"), *name = json_get_text(answer, "name");
    if (!cgroup || !*name || run->started.descriptor < 0 ||
        !json_to_strings(json_object_get(answer, "keep"), POLICY_RULES_MAX, &compiled.env_keep) ||
        !json_to_strings(json_object_get(answer, "set"), POLICY_RULES_MAX, &compiled.env_set))
        return fail(error, EBADMSG, "the supervisor's answer makes no sense");
    run->id = json_get_text(answer, "id");
    run->panel_key = *json_get_text(answer, "key") ? json_get_text(answer, "key") : DEFAULT_PANEL_KEY;
    run->namespaces = json_get_number(answer, "backend") == BACKEND_NAMESPACE;
    if (run->namespaces && json_get_number(answer, "version") != SANDBOX_VERSION)
        return fail(error, EPROTONOSUPPORT, OTHER_VERSION);
    run->supervisor = run->supervisor ?: client_supervisor(run->started.connection);
    close_descriptor(&run->started.connection);
    /* Where it is not to be seen, the supervisor does all the moving and killing. */
    run->cgroup = cgroup_open(cgroup, error);
    environment_filter(&run->options->request.environment, &compiled, name, &run->environment);
    if (!run->options->quiet)
        show_answer_notices(answer);
    return 0;
}

static int start_and_wait(struct run *run, struct standalone *standalone, struct error *error)
{
    TRY(options_take_user(run->options, &run->user, error));
    AUTO_STRINGS strings notices = {0};
    run->argv = agent_choose(&run->options->request, run->argv, &notices);
    if (!run->options->quiet)
        show_notices(&notices);
    TRY(start_sandbox(run, standalone, error));
    if (run->options->request.events)
        TRY(run->events_file = open_events_file(run->options->request.events, &run->user, error));
    TRY(take_answer(run, error));
    TRY(launch_start(run, error));
    struct child writer;
    int result = event_writer_start(run, &writer, error);
    if (result < 0)
        kill(run->command, SIGKILL);
    /* The event writer's is then the only one, so the supervisor sees when that dies. */
    close_descriptor(&run->started.descriptor);
    int status = launch_wait(run);
    TRY(result);
    helper_end_sandbox(run->cgroup);
    int own = event_writer_finish(&writer, status);
    return own ? W_EXITCODE(own, 0) : status;
}

int run_sandboxed(struct run *run, struct error *error)
{
    run->ignored_sigchld = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    run->socket = run->socket ?: DAEMON_SOCKET;
    run->started = NO_REPLY;
    request_note_streams(&run->options->request);
    AUTO_VECTOR descriptor_list inherited = launch_descriptors(run->argv);
    vector_foreach (fd, &inherited)
        request_note_inherited(&run->options->request, *fd);
    fill_standard_descriptors();
    fflush(NULL);
    run->panel = -1;
    run->terminal = run->offers_panel ? terminal_open(&run->options->request) : NULL;

    CLEANUP(standalone_finish) struct standalone standalone = {0};
    int status = start_and_wait(run, &standalone, error);
    reply_clear(&run->started);
    return status < 0 ? W_EXITCODE(complain_of(error, EXIT_OWN_FAILURE), 0) : status;
}
