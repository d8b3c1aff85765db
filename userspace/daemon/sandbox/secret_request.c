#include "daemon/sandbox/secret_request.h"

#include "daemon/control/requests.h"
#include "lib/base/json_bytes.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/compiled_policy/gates.h"
#include "lib/events/event.h"
#include "lib/protocol/secret_output.h"

static void secret_request_clear(struct secret_request *secret_request)
{
    close_descriptor(&secret_request->output_pipe);
    free(secret_request->secret);
    strings_clear(&secret_request->argv);
}

static void secret_request_remove(secret_requests *list, struct secret_request *secret_request)
{
    secret_request_clear(secret_request);
    *secret_request = list->items[--list->count];
}

void secret_requests_clear(secret_requests *list)
{
    vector_foreach (secret_request, list)
        secret_request_clear(secret_request);
    free(list->items);
}

static void settle(struct sandbox *sandbox, uint64_t ticket, const struct event *event)
{
    vector_foreach (secret_request, &sandbox->secret_requests) {
        if (secret_request->ticket != ticket)
            continue;
        secret_request->request = event->request;
        if (event->verdict != VERDICT_ALLOW) {
            secret_output_failure(secret_request->output_pipe, event->detail);
            secret_request_remove(&sandbox->secret_requests, secret_request);
        }
        return;
    }
}

static void on_answer(const struct question *question, const struct event *event)
{
    settle(question->sandbox, question->ticket, event);
}

static void add_list(struct buffer *text, const strings *gates, const char *section, const char *key)
{
    CLEANUP(strings_clear) strings items = gates_values(gates, section, key);
    vector_foreach (item, &items)
        buffer_format(text, "%s%s", item == items.items ? "" : ", ", *item);
    buffer_add_text(text, items.count ? "" : "none");
}

static char *explain_refusal(const strings *gates, const char *section, const char *secret)
{
    if (!gates_value(gates, section, "commands"))
        return format_text("the policy has no secret named %s", secret);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "the command must start with one of these: ");
    add_list(&text, gates, section, "commands");
    buffer_add_text(&text, "; options that it may add: ");
    add_list(&text, gates, section, "options");
    /* It has to fit in the pipe, which nobody reads yet. */
    return format_text("%.1000s", text.data);
}

/* The program has not been looked for yet, so a rule that names a path counts by its last name, as for a
 * script. */
static struct decision decide(const struct compiled_policy *compiled, const strings *argv)
{
    strings script = {0};
    vector_push(&script, "sh");
    vector_foreach (word, argv)
        vector_push(&script, *word);
    vector_push(&script, NULL);
    struct decision by_path = commands_decide(compiled->commands, false, "sh", RULE_DEFAULT, script.items);
    struct decision by_name =
        commands_decide(compiled->commands, false, script.items[1], RULE_DEFAULT, script.items + 1);
    free(script.items);
    return graver(by_path, by_name);
}

/* The sandbox's own rules on commands hold for a secret request too. */
static void judge(struct sandbox *sandbox, const struct secret_request *secret_request, struct event *event)
{
    const struct compiled_policy *compiled = &sandbox->saved.compiled;
    AUTO_FREE char *section = SECRET_SECTION(secret_request->secret);
    AUTO_FREE char *refusal = NULL;
    struct decision decision = decide(compiled, &secret_request->argv);
    event->rule = section;
    event->verdict = VERDICT_ALLOW;
    if (!secret_permits(&compiled->gates, section, &secret_request->argv)) {
        refusal = explain_refusal(&compiled->gates, section, secret_request->secret);
    } else if (decision.verdict == VERDICT_DENY || decision.verdict == VERDICT_ASK) {
        event->rule =
            decision.rule < compiled->origins.count ? compiled->origins.items[decision.rule] : section;
        refusal = decision.verdict == VERDICT_DENY ? copy_text("exec.deny names this command") : NULL;
    }
    if (!refusal && (decision.verdict == VERDICT_ASK || gates_switch(&compiled->gates, section, "ask"))) {
        event->verdict = VERDICT_ASK;
        question_ask(sandbox, event, on_answer);
        return;
    }
    event->detail = refusal;
    event->verdict = refusal ? VERDICT_DENY : VERDICT_ALLOW;
    event->severity = refusal ? SEVERITY_WARNING : SEVERITY_INFO;
    settle(sandbox, secret_request->ticket, event);
    sandbox_record(sandbox, event);
}

static int read_secret_request(const struct request *request, struct secret_request *secret_request,
                               struct buffer *command, struct error *error)
{
    secret_request->secret = request_text(request, "secret");
    if (!secret_request->secret || strlen(secret_request->secret) > SANDBOX_NAME_MAX ||
        !json_to_strings(json_object_get(request->call->request, "argv"), SECRET_WORDS_MAX,
                         &secret_request->argv) ||
        !secret_request->argv.count)
        return fail(error, EINVAL, "give a secret's name, and a command of up to %d words", SECRET_WORDS_MAX);
    vector_foreach (word, &secret_request->argv)
        buffer_add(command, *word, strlen(*word) + 1);
    if (command->length > EVENT_COMMAND_MAX)
        return fail(error, E2BIG, "the command is longer than %d KiB", EVENT_COMMAND_MAX >> 10);
    vector_push(&secret_request->argv, NULL);
    secret_request->argv.count--;
    return 0;
}

int serve_with(const struct request *request, struct error *error)
{
    struct sandbox *sandbox = request->sandbox;
    if (!sandbox->event_pipe || sandbox->stage != STAGE_RUNNING)
        return fail(error, EOPNOTSUPP, "secrets need a sandbox that `agentguard run` started");
    if (sandbox->secret_requests.count >= QUESTIONS_PER_SANDBOX)
        return fail(error, EAGAIN, "too many commands are waiting for a secret");
    CLEANUP(secret_request_clear)
    struct secret_request secret_request = {.ticket = event_log_coming_seq(request->supervisor->event_log),
                                            .output_pipe = -1};
    AUTO_BUFFER struct buffer command = {0};
    TRY(read_secret_request(request, &secret_request, &command, error));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_system(error, errno, "cannot make a pipe");
    /* The sandbox could fill the pipe through /proc, and the supervisor never waits. */
    fcntl(secret_request.output_pipe = ends[1], F_SETFL, O_NONBLOCK);

    AUTO_FREE char *secret = copy_text(secret_request.secret);
    struct event event = {
        .kind = KIND_EXEC,
        .op = SECRET_OPERATION,
        .target = secret,
        .pid = request->call->peer.pid,
        .uid = request->call->peer.user.uid,
        .argv = command.data,
        .argv_length = command.length,
        .request = secret_request.ticket,
    };
    vector_push(&sandbox->secret_requests, TAKE(secret_request, (struct secret_request){.output_pipe = -1}));
    judge(sandbox, &sandbox->secret_requests.items[sandbox->secret_requests.count - 1], &event);
    call_answer(request->call, NULL, ends[0]);
    return 0;
}

int serve_take(const struct request *request, struct error *error)
{
    json_int_t number = json_integer_value(json_object_get(request->call->request, "request"));
    vector_foreach (secret_request, &request->sandbox->secret_requests) {
        if (!number || secret_request->request != (uint64_t)number)
            continue;
        json_t *answer = json_pack("{so so}", "secret", json_from_bytes(secret_request->secret), "argv",
                                   json_from_strings(&secret_request->argv));
        fcntl(secret_request->output_pipe, F_SETFL, 0);
        call_answer(request->call, answer, TAKE(secret_request->output_pipe, -1));
        secret_request_remove(&request->sandbox->secret_requests, secret_request);
        return 0;
    }
    return fail(error, ENOENT, "there is no such errand");
}
