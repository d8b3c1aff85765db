/*
 * A command that a sandbox wants run with a secret. The supervisor decides, and never sees the value: once
 * the command is allowed, the sandbox's `run` takes it, and does the rest as the user.
 */
#include "daemon/requests/requests.h"
#include "daemon/sandbox/approval.h"
#include "lib/protocol/secret_output.h"

#define DECISION_SECONDS 60
/* It has to fit in the pipe, which nobody reads yet. */
#define REFUSAL_MAX 1000

struct secret_request {
    struct sandbox *sandbox;
    struct job *job;
    json_t *command;    /* what `take` answers */
    struct event event; /* owns its target and its arguments */
    uint64_t number;    /* of the event that allowed it; zero until then */
    int output;
};

static void remove_request(struct sandbox *sandbox, struct secret_request **place)
{
    AUTO_FREE struct secret_request *request = *place;
    *place = sandbox->secret_requests.items[--sandbox->secret_requests.count];
    job_cancel(request->job);
    close_descriptor(&request->output);
    json_decref(request->command);
    free((char *)request->event.target);
    free((char *)request->event.argv);
}

void secret_requests_observe(struct sandbox *sandbox)
{
    if (sandbox->stage != STAGE_DRAINING)
        return;
    while (sandbox->secret_requests.count)
        remove_request(sandbox, sandbox->secret_requests.items);
    free(TAKE(sandbox->secret_requests, (typeof(sandbox->secret_requests)){0}).items);
}

static void settle(struct sandbox *sandbox, uint64_t ticket, const struct event *event)
{
    vector_foreach (request, &sandbox->secret_requests) {
        if ((*request)->event.request != ticket)
            continue;
        (*request)->number = event->request;
        if (event->verdict != VERDICT_ALLOW) {
            secret_output_failure((*request)->output, event->detail);
            remove_request(sandbox, request);
        }
        return;
    }
}

static void on_decided(void *context, int result, struct blob output, const struct error *error)
{
    struct secret_request *request = context;
    json_auto_t *decision = json_take_line(&output);
    AUTO_FREE char *rule = json_get_bytes(decision, "rule");
    AUTO_FREE char *refusal =
        result < 0 || !rule ? copy_text(error->text) : json_get_bytes(decision, "refusal");
    if (!refusal && request->sandbox->stage != STAGE_RUNNING)
        refusal = copy_text("the sandbox is ending");
    request->event.request = event_log_coming_seq(supervisor.event_log);
    struct event event = request->event;
    event.rule = rule ?: "";
    if (!refusal && json_get_flag(decision, "ask")) {
        event.verdict = VERDICT_ASK;
        approval_ask(request->sandbox, &event, settle);
        return;
    }
    if (refusal)
        refusal[strnlen(refusal, REFUSAL_MAX)] = '\0';
    event.detail = refusal;
    event.verdict = refusal ? VERDICT_DENY : VERDICT_ALLOW;
    event.severity = refusal ? SEVERITY_WARNING : SEVERITY_INFO;
    struct event recorded = event;
    sandbox_record(request->sandbox, &recorded);
    settle(request->sandbox, event.request, &event);
}

int serve_with(struct call *call, struct sandbox *sandbox, struct error *error)
{
    if (!sandbox->event_pipe || sandbox->stage != STAGE_RUNNING)
        return fail(error, EOPNOTSUPP, "secrets need a sandbox that `agentguard run` started");
    if (sandbox->secret_requests.count >= APPROVALS_PER_SANDBOX)
        return fail(error, EAGAIN, "too many commands are waiting for a secret");
    AUTO_FREE char *secret = json_get_bytes(call->request, "secret");
    AUTO_STRINGS strings argv = {0};
    if (!secret || strlen(secret) > SANDBOX_NAME_MAX ||
        !json_to_strings(json_object_get(call->request, "argv"), SECRET_WORDS_MAX, &argv) || !argv.count)
        return fail(error, EINVAL, "give a secret's name, and a command of up to %d words", SECRET_WORDS_MAX);
    AUTO_BUFFER struct buffer words = {0};
    vector_foreach (word, &argv)
        buffer_add(&words, *word, strlen(*word) + 1);
    if (words.length > EVENT_COMMAND_MAX)
        return fail(error, E2BIG, "the command is longer than %d KiB", EVENT_COMMAND_MAX >> 10);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_system(error, errno, "cannot make a pipe");
    /* The sandbox could fill the pipe through /proc, and the supervisor never waits. */
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    struct secret_request *request = allocate(1, sizeof *request);
    *request = (struct secret_request){
        .sandbox = sandbox,
        .command = json_pack("{so so}", "secret", json_from_bytes(secret), "argv", json_from_strings(&argv)),
        .event = {.kind = KIND_EXEC,
                  .op = SECRET_OPERATION,
                  .pid = call->peer.pid,
                  .uid = call->peer.user.uid,
                  .argv_length = words.length},
        .output = ends[1]};
    request->event.target = TAKE(secret, NULL);
    request->event.argv = TAKE(words.data, NULL);
    vector_push(&sandbox->secret_requests, request);
    call_answer(call, NULL, ends[0]);
    struct saved_state input = {.compiled = sandbox->saved.compiled};
    input.compiled.files.size = 0;
    const struct job_spec spec = {JOB_DECIDE_SECRET,
                                  &sandbox->saved.user,
                                  json_incref(request->command),
                                  &input,
                                  .seconds = DECISION_SECONDS,
                                  .done = on_decided,
                                  .context = request};
    int result = job_start(&spec, &request->job, error);
    if (result < 0)
        on_decided(request, result, (struct blob){0}, error);
    return 0;
}

int serve_take(struct call *call, struct sandbox *sandbox, struct error *error)
{
    uint64_t number = json_get_number(call->request, "request");
    vector_foreach (request, &sandbox->secret_requests) {
        if (!number || (*request)->number != number)
            continue;
        fcntl((*request)->output, F_SETFL, 0);
        call_answer(call, TAKE((*request)->command, NULL), TAKE((*request)->output, -1));
        remove_request(sandbox, request);
        return 0;
    }
    return fail(error, ENOENT, "no such command is waiting for a secret");
}
