/* What `approve`, `reject` and `tail --interactive` ask. */

#include "daemon/control/requests.h"
#include "lib/base/clock.h"
#include "lib/base/json_bytes.h"
#include "lib/compiled_policy/gates.h"
#include "lib/events/event.h"

/* Not masked, because only those who may answer get it, and they must see all that they approve. */
static json_t *describe(const struct question *question)
{
    const struct saved_state *saved = &question->sandbox->saved;
    uint64_t now = boot_microseconds();
    AUTO_BUFFER struct buffer act = {0};
    display_act(&question->event, &act);
    return json_pack("{ss ss sI ss so sI}", "sandbox", saved->name, "id", saved->id, "request",
                     (json_int_t)question->event.request, "act", act.data, "rule",
                     json_from_bytes(question->event.rule), "seconds",
                     (json_int_t)(question->deadline > now ? (question->deadline - now) / MICROSECONDS : 0));
}

int serve_questions(const struct request *request, struct error *)
{
    json_t *list = json_array();
    const struct sandbox *sandbox;
    const struct question *question;
    TAILQ_FOREACH (sandbox, &request->supervisor->sandboxes, link)
        TAILQ_FOREACH (question, &sandbox->questions.waiting, link)
            if (sandbox_belongs_to(sandbox, &request->call->peer))
                json_array_append_new(list, describe(question));
    call_answer(request->call, json_pack("{so}", "questions", list), -1);
    return 0;
}

int serve_answer(const struct request *request, struct error *error)
{
    const struct saved_state *saved = &request->sandbox->saved;
    json_int_t number, answer;
    if (json_unpack(request->call->request, "{sI sI}", "request", &number, "answer", &answer) < 0 ||
        answer < APPROVAL_NO || answer > APPROVAL_ALWAYS)
        return fail(error, EBADMSG, "the request is malformed");
    struct question *question;
    TRY(question_find(request->sandbox, (uint64_t)number, &question, error));
    json_t *reply = describe(question);
    json_object_set_new(reply, "key", json_string(question->key));
    json_object_set_new(reply, "user", user_to_json(&saved->user));
    json_object_set_new(reply, "folder",
                        json_from_bytes(gates_value(&saved->compiled.gates, ASKS_SECTION, "folder")));
    question_answer(question, (enum approval)answer, &request->call->peer);
    call_answer(request->call, reply, -1);
    return 0;
}
