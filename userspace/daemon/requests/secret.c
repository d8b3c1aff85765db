/*
 * A command that a sandbox wants run with a secret. The supervisor decides, and never sees the value: once
 * the command is allowed, the sandbox's `run` takes it, and does the rest as the user.
 */
#include "daemon/requests/requests.h"
#include "daemon/sandbox/approval.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/compiled_policy/gates.h"
#include "lib/protocol/secret_output.h"

struct secret_request {
    uint64_t ticket; /* names it while it waits for an answer */
    uint64_t number; /* of the event that allowed it; zero until then */
    int output;
    json_t *command; /* what `take` answers */
};

static void remove_request(struct sandbox *sandbox, struct secret_request *request)
{
    close_descriptor(&request->output);
    json_decref(request->command);
    *request = sandbox->secret_requests.items[--sandbox->secret_requests.count];
}

void secret_requests_observe(struct sandbox *sandbox)
{
    if (sandbox->stage != STAGE_GONE)
        return;
    while (sandbox->secret_requests.count)
        remove_request(sandbox, sandbox->secret_requests.items);
    free(sandbox->secret_requests.items);
}

static void settle(struct sandbox *sandbox, uint64_t ticket, const struct event *event)
{
    vector_foreach (request, &sandbox->secret_requests) {
        if (request->ticket != ticket)
            continue;
        request->number = event->request;
        if (event->verdict != VERDICT_ALLOW) {
            secret_output_failure(request->output, event->detail);
            remove_request(sandbox, request);
        }
        return;
    }
}

static void add_list(struct buffer *text, const strings *gates, const char *section, const char *key)
{
    AUTO_STRINGS strings items = gates_values(gates, section, key);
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
static struct decision decide_command(struct blob table, const strings *argv)
{
    AUTO_FREE char **script = allocate(argv->count + 2, sizeof *script);
    script[0] = "sh";
    memcpy(script + 1, argv->items, argv->count * sizeof *script);
    return graver(commands_decide(table, false, "sh", RULE_DEFAULT, script),
                  commands_decide(table, false, script[1], RULE_DEFAULT, script + 1));
}

/* The sandbox's own rules on commands hold here too. The event's target is the secret. */
static void decide(struct sandbox *sandbox, const strings *argv, struct event *event)
{
    const struct compiled_policy *compiled = &sandbox->saved.compiled;
    AUTO_FREE char *section = SECRET_SECTION(event->target), *refusal = NULL;
    struct decision decision = decide_command(compiled->commands, argv);
    event->rule = section;
    if (!secret_permits(&compiled->gates, section, argv)) {
        refusal = explain_refusal(&compiled->gates, section, event->target);
    } else if (decision.verdict == VERDICT_DENY || decision.verdict == VERDICT_ASK) {
        event->rule =
            decision.rule < compiled->origins.count ? compiled->origins.items[decision.rule] : section;
        refusal = decision.verdict == VERDICT_DENY ? copy_text("exec.deny names this command") : NULL;
    }
    if (!refusal && (decision.verdict == VERDICT_ASK || gates_switch(&compiled->gates, section, "ask"))) {
        event->verdict = VERDICT_ASK;
        approval_ask(sandbox, event, settle);
        return;
    }
    event->detail = refusal;
    event->verdict = refusal ? VERDICT_DENY : VERDICT_ALLOW;
    event->severity = refusal ? SEVERITY_WARNING : SEVERITY_INFO;
    settle(sandbox, event->request, event);
    sandbox_record(sandbox, event);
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
    struct event event = {.kind = KIND_EXEC,
                          .op = SECRET_OPERATION,
                          .target = secret,
                          .pid = call->peer.pid,
                          .uid = call->peer.user.uid,
                          .argv = words.data,
                          .argv_length = words.length,
                          .request = event_log_coming_seq(supervisor.event_log)};
    json_t *command =
        json_pack("{so so}", "secret", json_from_bytes(secret), "argv", json_from_strings(&argv));
    vector_push(&sandbox->secret_requests, (struct secret_request){event.request, 0, ends[1], command});
    decide(sandbox, &argv, &event);
    call_answer(call, NULL, ends[0]);
    return 0;
}

int serve_take(struct call *call, struct sandbox *sandbox, struct error *error)
{
    uint64_t number = json_get_number(call->request, "request");
    vector_foreach (request, &sandbox->secret_requests) {
        if (!number || request->number != number)
            continue;
        fcntl(request->output, F_SETFL, 0);
        call_answer(call, TAKE(request->command, NULL), TAKE(request->output, -1));
        remove_request(sandbox, request);
        return 0;
    }
    return fail(error, ENOENT, "no such command is waiting for a secret");
}
