#include "daemon/sandbox/approval.h"

#include "lib/base/quantity.h"
#include "lib/compiled_policy/gates.h"
#include "lib/events/pack.h"

static struct pending_approval *add_pending(struct sandbox *sandbox, const struct event *event,
                                            approval_done done)
{
    struct pending_approval *pending = allocate(1, sizeof *pending);
    *pending = (struct pending_approval){.sandbox = sandbox, .ticket = event->request, .done = done};
    event_pack(event, &pending->text);
    event_unpack(&pending->text, &pending->event);
    /* A number that no later supervisor gives again, so that a late answer meets no other call. */
    pending->event.request = event_log_coming_seq(supervisor.event_log);
    AUTO_BUFFER struct buffer act = {0};
    buffer_format(&act, "%s%c%s%c%s%c", event->op, 0, event->target, 0, event->cwd ?: "", 0);
    buffer_add(&act, event->argv ?: "", event->argv_length);
    SHA256Data((const uint8_t *)act.data, act.length, pending->key);
    TAILQ_INSERT_TAIL(&sandbox->approvals, pending, link);
    return pending;
}

static void conclude(struct pending_approval *pending, enum verdict verdict, enum severity severity,
                     const char *detail)
{
    struct event *event = &pending->event;
    event->time = 0;
    event->verdict = verdict;
    event->severity = severity;
    event->detail = detail;
    pending->done(pending->sandbox, pending->ticket, event);
    sandbox_record(pending->sandbox, event);
    TAILQ_REMOVE(&pending->sandbox->approvals, pending, link);
    watch_stop(&pending->timer);
    buffer_free(&pending->text);
    free(pending);
}

static void refuse(struct pending_approval *pending, const char *reason)
{
    conclude(pending, VERDICT_DENY, SEVERITY_WARNING, reason);
}

static uint64_t wait_seconds(const struct sandbox *sandbox)
{
    uint64_t seconds;
    const char *wait = gates_value(&sandbox->saved.compiled.gates, ASKS_SECTION, "wait");
    return wait && parse_seconds(wait, &seconds) == 0 ? seconds : DEFAULT_WAIT_SECONDS;
}

static void on_deadline(void *context)
{
    struct pending_approval *pending = context;
    AUTO_FREE char *reason =
        format_text("nobody answered within %lu s, which means no", wait_seconds(pending->sandbox));
    refuse(pending, reason);
}

void approval_ask(struct sandbox *sandbox, const struct event *event, approval_done done)
{
    const strings *gates = &sandbox->saved.compiled.gates;
    struct pending_approval *pending = add_pending(sandbox, event, done), *each;
    AUTO_STRINGS strings always = gates_values(gates, ASKS_SECTION, "approved");
    AUTO_BUFFER struct buffer act = {0};
    display_act(&pending->event, &act);
    size_t count = 0;
    TAILQ_FOREACH (each, &sandbox->approvals, link)
        count++;
    if (gates_switch(gates, ASKS_SECTION, "refuse")) {
        refuse(pending, "it needs approval, and this policy refuses every ask");
    } else if (strings_have(&sandbox->approved, pending->key) || strings_have(&always, pending->key) ||
               strings_have(&always, act.data)) {
        conclude(pending, VERDICT_ALLOW, SEVERITY_INFO, "approved earlier");
    } else if (count > APPROVALS_PER_SANDBOX) {
        refuse(pending, "too many calls are waiting for approval");
    } else {
        pending->deadline = boot_microseconds() + wait_seconds(sandbox) * MICROSECONDS;
        watch_deadline(&pending->timer, pending->deadline, on_deadline, pending);
        struct event asked = pending->event;
        asked.severity = SEVERITY_NOTICE;
        sandbox_record(sandbox, &asked);
    }
}

void approval_release_call(struct sandbox *sandbox, uint64_t ticket, const struct event *event)
{
    if (sandbox->walls)
        walls_answer(sandbox->walls, ticket, event->verdict == VERDICT_ALLOW);
}

int approval_find(struct sandbox *sandbox, uint64_t number, struct pending_approval **found,
                  struct error *error)
{
    const char *name = sandbox->saved.name;
    struct pending_approval *each;
    *found = NULL;
    TAILQ_FOREACH (each, &sandbox->approvals, link) {
        if (number && each->event.request != number)
            continue;
        if (*found && strcmp((*found)->key, each->key) != 0)
            return fail(error, ENOTUNIQ,
                        "%s has several held calls; add the number of one, which 'agentguard approve' shows",
                        name);
        *found = each;
    }
    if (!*found && number)
        return fail(error, ENOENT, "%s has no held call %lu; it may have been answered, or timed out", name,
                    number);
    return *found ? 0 : fail(error, ENOENT, "%s has no held call", name);
}

void approval_decide(struct pending_approval *pending, enum approval answer, const struct peer *peer)
{
    static const char *const TEXTS[] = {
        [APPROVAL_NO] = "rejected",
        [APPROVAL_ONCE] = "approved once",
        [APPROVAL_FOR_RUN] = "approved for the run",
        [APPROVAL_ALWAYS] = "approved for always",
    };
    AUTO_FREE char *detail = format_text("%s by user %u", TEXTS[answer], peer->user.uid);
    struct sandbox *sandbox = pending->sandbox;
    if (answer == APPROVAL_NO) {
        refuse(pending, detail);
        return;
    }
    if (answer != APPROVAL_ONCE)
        vector_push(&sandbox->approved, copy_text(pending->key));
    for (struct pending_approval *each = TAILQ_FIRST(&sandbox->approvals), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each == pending || strings_have(&sandbox->approved, each->key))
            conclude(each, VERDICT_ALLOW, SEVERITY_NOTICE, detail);
    }
}

/* A supervisor that stops leaves the calls held, for the next one to ask again. */
void approvals_observe(struct sandbox *sandbox)
{
    if (sandbox->stage < STAGE_EMPTY)
        return;
    while (!TAILQ_EMPTY(&sandbox->approvals))
        refuse(TAILQ_FIRST(&sandbox->approvals), "the sandbox ended before anybody answered");
    strings_clear(&sandbox->approved);
}
