#include "daemon/sandbox/approval.h"

#include "daemon/sandbox/sandbox.h"
#include "lib/base/clock.h"
#include "lib/base/quantity.h"
#include "lib/compiled_policy/gates.h"

#define TEXTS_OF(event)                                                                                      \
    {                                                                                                        \
        &(event)->op, &(event)->target, &(event)->rule, &(event)->exe, &(event)->address,                    \
            &(event)->interpreter, &(event)->cwd, &(event)->detail                                           \
    }

static struct question *question_new(struct sandbox *sandbox, const struct event *event, question_done done)
{
    struct question *question = allocate(1, sizeof *question);
    *question =
        (struct question){.sandbox = sandbox, .event = *event, .ticket = event->request, .done = done};
    struct event *own = &question->event;
    const char **texts[] = TEXTS_OF(own);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? copy_text(*texts[i]) : NULL;
    if (event->argv)
        own->argv = memcpy(allocate(event->argv_length + 1, 1), event->argv, event->argv_length);
    own->sandbox = sandbox->saved.name;
    /* A number that no later supervisor gives again, so that a late answer meets no other question. */
    own->request = event_log_coming_seq(sandbox->supervisor->event_log);

    AUTO_BUFFER struct buffer act = {0};
    buffer_format(&act, "%s%c%s%c%s%c", own->op, 0, own->target, 0, own->cwd ?: "", 0);
    buffer_add(&act, own->argv ?: "", own->argv_length);
    SHA256Data((const uint8_t *)act.data, act.length, question->key);
    TAILQ_INSERT_TAIL(&sandbox->questions.waiting, question, link);
    sandbox->questions.count++;
    return question;
}

static void question_free(struct question *question)
{
    struct questions *questions = &question->sandbox->questions;
    TAILQ_REMOVE(&questions->waiting, question, link);
    questions->count--;
    const char **texts[] = TEXTS_OF(&question->event);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free((char *)*texts[i]);
    free((char *)question->event.argv);
    sd_event_source_disable_unref(question->timer);
    free(question);
}

static void conclude(struct question *question, enum verdict verdict, enum severity severity,
                     const char *detail)
{
    struct event event = question->event;
    event.time = 0;
    event.verdict = verdict;
    event.severity = severity;
    event.detail = detail;
    question->done(question, &event);
    sandbox_record(question->sandbox, &event);
    question_free(question);
}

static void refuse(struct question *question, const char *reason)
{
    conclude(question, VERDICT_DENY, SEVERITY_WARNING, reason);
}

static uint64_t wait_seconds(const struct sandbox *sandbox)
{
    uint64_t seconds;
    const char *wait = gates_value(&sandbox->saved.compiled.gates, ASKS_SECTION, "wait");
    return wait && parse_seconds(wait, &seconds) == 0 ? seconds : DEFAULT_WAIT_SECONDS;
}

static int on_deadline(sd_event_source *, uint64_t, void *context)
{
    struct question *question = context;
    AUTO_FREE char *reason =
        format_text("nobody answered within %lu s, which means no", wait_seconds(question->sandbox));
    refuse(question, reason);
    return 0;
}

static void pose(struct question *question)
{
    struct sandbox *sandbox = question->sandbox;
    question->deadline = boot_microseconds() + wait_seconds(sandbox) * MICROSECONDS;
    if (sd_event_add_time(sandbox->supervisor->loop, &question->timer, CLOCK_BOOTTIME, question->deadline, 0,
                          on_deadline, question) < 0) {
        refuse(question, "the supervisor is out of memory");
        return;
    }
    struct event event = question->event;
    event.severity = SEVERITY_NOTICE;
    sandbox_record(sandbox, &event);
}

void question_ask(struct sandbox *sandbox, const struct event *event, question_done done)
{
    const strings *gates = &sandbox->saved.compiled.gates;
    struct question *question = question_new(sandbox, event, done);
    CLEANUP(strings_clear) strings always = gates_values(gates, ASKS_SECTION, "approved");
    if (gates_switch(gates, ASKS_SECTION, "refuse"))
        refuse(question, "it needs approval, and this policy refuses every ask");
    else if (strings_have(&sandbox->questions.approved, question->key) ||
             strings_have(&always, question->key))
        conclude(question, VERDICT_ALLOW, SEVERITY_INFO, "approved earlier");
    else if (sandbox->questions.count > QUESTIONS_PER_SANDBOX)
        refuse(question, "too many calls are waiting for approval");
    else
        pose(question);
}

void question_release_call(const struct question *question, const struct event *event)
{
    if (question->sandbox->walls)
        walls_answer(question->sandbox->walls, question->ticket, event->verdict == VERDICT_ALLOW);
}

int question_find(struct sandbox *sandbox, uint64_t number, struct question **question, struct error *error)
{
    const char *name = sandbox->saved.name;
    struct question *found = NULL;
    struct question *each;
    TAILQ_FOREACH (each, &sandbox->questions.waiting, link) {
        if (number && each->event.request != number)
            continue;
        if (found && strcmp(found->key, each->key) != 0)
            return fail(error, ENOTUNIQ,
                        "%s has several held calls; add the number of one, which 'agentguard approve' shows",
                        name);
        found = each;
    }
    if (!found && number)
        return fail(error, ENOENT, "%s has no held call %lu; it may have been answered, or timed out", name,
                    number);
    if (!found)
        return fail(error, ENOENT, "%s has no held call", name);
    *question = found;
    return 0;
}

void question_answer(struct question *question, enum approval answer, const struct peer *peer)
{
    static const char *const words[] = {
        [APPROVAL_NO] = "rejected",
        [APPROVAL_ONCE] = "approved once",
        [APPROVAL_FOR_RUN] = "approved for the run",
        [APPROVAL_ALWAYS] = "approved for always",
    };
    AUTO_FREE char *detail = format_text("%s by user %u", words[answer], peer->user.uid);
    if (answer == APPROVAL_NO) {
        refuse(question, detail);
        return;
    }
    struct questions *questions = &question->sandbox->questions;
    if (answer != APPROVAL_ONCE)
        vector_push(&questions->approved, copy_text(question->key));
    for (struct question *each = TAILQ_FIRST(&questions->waiting), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each == question || strings_have(&questions->approved, each->key))
            conclude(each, VERDICT_ALLOW, SEVERITY_NOTICE, detail);
    }
}

void questions_refuse(struct sandbox *sandbox)
{
    while (!TAILQ_EMPTY(&sandbox->questions.waiting))
        refuse(TAILQ_FIRST(&sandbox->questions.waiting), "the sandbox ended before anybody answered");
}

void questions_clear(struct questions *questions)
{
    while (!TAILQ_EMPTY(&questions->waiting))
        question_free(TAILQ_FIRST(&questions->waiting));
    strings_clear(&questions->approved);
}
