/*
 * Serves a secret request: fetches the secret, runs the command in a sandbox of its own, and redacts what
 * that prints. It is all done in a helper that ends afterwards, and so frees nothing.
 */
#include <ftw.h>

#include "client/run/run.h"
#include "lib/base/pattern.h"
#include "lib/compiled_policy/gates.h"
#include "lib/protocol/secret_output.h"
#include "lib/redact/redact.h"
#include "lib/vet/reach.h"

#define FETCHED_BYTES_MAX (64 << 10)
#define STREAMS 2

struct secret_command {
    const char *socket;
    struct compiled_policy compiled;
    int output_pipe;
    char *secret;
    char *section;
    strings argv;
    strings fetch;
    char *fetch_program;
    char *home; /* made for this command alone */
    struct buffer value;
    struct buffer pending[STREAMS];
};

static strings setting(const struct secret_command *command, const char *key)
{
    return gates_values(&command->compiled.gates, command->section, key);
}

/* Gets what a child printed; no bytes mean the end. False stops the child. */
typedef bool (*output_handler)(struct secret_command *command, int stream, const char *bytes, size_t length);

/* False if it stopped early, because the handler said so or `with` has gone. */
static bool pump(struct secret_command *command, struct pollfd watched[STREAMS + 1], output_handler handler)
{
    char bytes[SECRET_OUTPUT_BYTES_MAX];
    while (watched[0].fd >= 0 || watched[1].fd >= 0) {
        if (TEMP_FAILURE_RETRY(poll(watched, STREAMS + 1, -1)) < 0 || watched[STREAMS].revents)
            return false;
        for (int i = 0; i < STREAMS; i++) {
            if (!watched[i].revents)
                continue;
            ssize_t length = read(watched[i].fd, bytes, sizeof bytes);
            if (length < 0 || !handler(command, STDOUT_FILENO + i, bytes, (size_t)length))
                return false;
            if (!length)
                close_descriptor(&watched[i].fd);
        }
    }
    return true;
}

/* Returns the exit status of `work`, which runs in a child, as a shell would give it. */
static int run_child(struct secret_command *command, int (*work)(struct secret_command *command),
                     output_handler handler, struct error *error)
{
    struct child child;
    if (child_fork(&child, PIPE_OUTPUT | PIPE_ERRORS) < 0)
        return fail_system(error, errno, "cannot start a process");
    if (child.pid == 0) {
        signal(SIGPIPE, SIG_DFL);
        bool ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && close_range(STDERR_FILENO + 1, ~0U, 0) == 0;
        _exit(ready ? work(command) : EXIT_OWN_FAILURE);
    }
    struct pollfd watched[] = {{child.pipes[STDOUT_FILENO], POLLIN, 0},
                               {child.pipes[STDERR_FILENO], POLLIN, 0},
                               {command->output_pipe, 0, 0}};
    if (!pump(command, watched, handler))
        kill(child.pid, SIGKILL);
    int status = child_wait(&child);
    return status < 0 ? fail_system(error, errno, "cannot wait for a process") : status;
}

/* What it says on standard error might hold the value. */
static int be_fetch(struct secret_command *command)
{
    if (dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) >= 0)
        execv(command->fetch_program, command->fetch.items);
    return EXIT_CANNOT_EXECUTE;
}

static bool collect(struct secret_command *command, int, const char *bytes, size_t length)
{
    buffer_add(&command->value, bytes, length);
    return command->value.length <= FETCHED_BYTES_MAX;
}

static int fetch(struct secret_command *command, struct error *error)
{
    int status = run_child(command, be_fetch, collect, error);
    TRY(status);
    if (status)
        return fail(error, EIO, "cannot fetch the secret: %s ended with status %d", command->fetch_program,
                    status);
    buffer_cut(&command->value, strcspn(command->value.data, "\r\n"));
    return command->value.length ? 0 : fail(error, ENODATA, "the first line of the secret is empty");
}

static void add_flags(struct policy_request *request, enum rule_kind kind, strings texts)
{
    vector_foreach (text, &texts)
        vector_push(&request->rules, (struct flag_rule){kind, *text});
}

/* A program from npm needs the packages beside it. */
static char *installation_of(const char *program)
{
    char *real = realpath(program, NULL) ?: copy_text(program);
    char *packages = strstr(real, "/node_modules/");
    if (packages)
        packages[strlen("/node_modules")] = '\0';
    return pattern_of_path(real);
}

/* With a home of its own, neither the user's policy nor any of the user's settings apply. */
static int be_run(struct secret_command *command)
{
    struct options options = {.name = format_text("with-%.40s-%d", command->secret, getpid()), .quiet = true};
    struct policy_request *request = &options.request;
    request->uid = getuid();
    request->home = command->home;
    request->workspace = request->directory = path_from(command->home, "empty");
    request->redacted = redact_fingerprint(command->value.data);
    vector_push(&request->environment, format_text("HOME=%s", command->home));
    vector_push(&request->environment, format_text("PATH=%s", getenv("PATH")));
    vector_push(&request->environment, copy_text("LANG=C.UTF-8"));
    vector_push(&request->environment, format_text("TMPDIR=%s", command->home));
    add_flags(request, NETWORK_ALLOW, setting(command, "hosts"));
    add_flags(request, FILES_READ, setting(command, "read"));
    vector_push(&request->rules, (struct flag_rule){FILES_READ, installation_of(command->argv.items[0])});
    vector_push(&request->rules,
                (struct flag_rule){FILES_DENY, pattern_of_path(command->compiled.workspace)});
    vector_push(&request->rules, (struct flag_rule){FILES_WRITE, pattern_of_path(command->home)});

    strings variables = setting(command, "env");
    vector_push(&variables, format_text("%s=%s", setting(command, "variable").items[0], command->value.data));
    if (mkdir(request->workspace, 0700) < 0 || chdir(request->workspace) < 0)
        return EXIT_OWN_FAILURE;
    struct run run = {&options, command->argv.items, command->socket, .on_event = secret_command_start,
                      .environment.kept = variables};
    return launch_exit_like(run_sandboxed(&run, &(struct error){0}));
}

static bool pass_on(struct secret_command *command, int stream, const char *bytes, size_t length)
{
    struct buffer *pending = &command->pending[stream - STDOUT_FILENO];
    AUTO_BUFFER struct buffer shown = {0};
    buffer_add(pending, bytes, length);
    redact_stream(pending, command->value.data, !length, &shown);
    return secret_output_output(command->output_pipe, stream, shown.data, shown.length) == 0;
}

static int check_programs(struct secret_command *command, struct error *error)
{
    command->fetch = setting(command, "fetch");
    if (!command->fetch.count || !command->argv.count ||
        !gates_value(&command->compiled.gates, command->section, "variable"))
        return fail(error, ENOENT, "the policy no longer has this secret");
    strings paths = setting(command, "read");
    vector_foreach (path, &paths)
        if (sandbox_can_change(&command->compiled, *path))
            return fail(error, EPERM, "the sandbox can change %s, so the command may not read it", *path);
    vector_push(&command->fetch, NULL);
    vector_push(&command->argv, NULL);
    const char *search_path = getenv("PATH");
    return safe_command(&command->compiled, command->fetch.items, search_path, &command->fetch_program, error)
               ?: safe_program(&command->compiled, command->argv.items[0], search_path, command->argv.items,
                               error);
}

/* In memory, since the command may write the value there. */
static int make_home(struct secret_command *command, struct error *error)
{
    command->home = format_text("%s/agentguard-XXXXXX", realpath("/dev/shm", NULL) ?: "/dev/shm");
    if (!mkdtemp(command->home))
        return fail_system(error, errno, "cannot make a folder in /dev/shm");
    if (!sandbox_can_use(&command->compiled, command->home))
        return 0;
    rmdir(command->home);
    return fail(error, EPERM, "the policy opens all of /dev/shm, where the command would keep its files");
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    remove(path);
    return 0;
}

static int serve(struct secret_command *command, const json_t *request, struct error *error)
{
    command->secret = json_get_bytes(request, "secret") ?: "";
    command->section = SECRET_SECTION(command->secret);
    json_to_strings(json_object_get(request, "argv"), SECRET_WORDS_MAX, &command->argv);
    TRY(check_programs(command, error));
    TRY(fetch(command, error));
    TRY(make_home(command, error));
    int status = run_child(command, be_run, pass_on, error);
    nftw(command->home, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return status;
}

/* The reply brings the pipe to `with`. */
static bool take_request(const struct run *run, const struct event *event, struct reply *reply)
{
    json_t *request = client_request_with("take", run->id, "{sI}", "request", (json_int_t)event->request);
    return client_ask(run->socket, request, reply, &(struct error){0}) == 0;
}

void secret_command_start(struct run *run, const struct event *event)
{
    if (event->verdict != VERDICT_ALLOW || strcmp(event->op, SECRET_OPERATION) != 0)
        return;
    AUTO_REPLY struct reply reply = NO_REPLY;
    pid_t helper = outside_fork(run);
    if (helper < 0 && take_request(run, event, &reply) && fcntl(reply.descriptor, F_SETFL, O_NONBLOCK) == 0)
        secret_output_failure(reply.descriptor, "too many commands have a secret");
    if (helper != 0)
        return;

    struct error error;
    struct secret_command command = {.socket = run->socket};
    int result = outside_prepare(run, &command.compiled, &error);
    if (!take_request(run, event, &reply))
        _exit(EXIT_FAILURE);
    signal(SIGPIPE, SIG_IGN);
    command.output_pipe = reply.descriptor;
    result = result ?: serve(&command, reply.json, &error);
    if (result < 0)
        secret_output_failure(command.output_pipe, error.text);
    else
        secret_output_status(command.output_pipe, result);
    _exit(EXIT_SUCCESS);
}
