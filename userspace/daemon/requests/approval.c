/* What `approve`, `reject` and `tail --interactive` ask. */
#include "daemon/sandbox/approval.h"
#include "daemon/requests/requests.h"
#include "lib/compiled_policy/gates.h"

/* Not redacted, because only those who may answer get it, and they must see all that they approve. */
static json_t *describe(const struct pending_approval *pending)
{
    const struct saved_state *saved = &pending->sandbox->saved;
    uint64_t now = boot_microseconds();
    AUTO_BUFFER struct buffer act = {0};
    display_act(&pending->event, &act);
    return json_pack("{ss ss sI ss so so sI}", "sandbox", saved->name, "id", saved->id, "request",
                     (json_int_t)pending->event.request, "act", act.data, "program",
                     json_from_bytes(pending->event.exe), "rule", json_from_bytes(pending->event.rule),
                     "seconds", (json_int_t)((MAX(pending->deadline, now) - now) / MICROSECONDS));
}

int serve_held_calls(struct call *call, struct sandbox *, struct error *)
{
    json_t *list = json_array();
    const struct pending_approval *pending;
    FOREACH_SANDBOX (each)
        TAILQ_FOREACH (pending, &each->approvals, link)
            if (sandbox_belongs_to(each, &call->peer))
                json_array_append_new(list, describe(pending));
    call_answer(call, json_pack("{so}", "questions", list), -1);
    return 0;
}

int serve_answer(struct call *call, struct sandbox *sandbox, struct error *error)
{
    json_int_t number, answer;
    if (json_unpack(call->request, "{sI sI}", "request", &number, "answer", &answer) < 0 ||
        answer < APPROVAL_NO || answer > APPROVAL_ALWAYS)
        return fail(error, EBADMSG, "the request is malformed");
    struct pending_approval *pending;
    TRY(approval_find(sandbox, (uint64_t)number, &pending, error));
    json_t *reply = describe(pending);
    json_object_set_new(reply, "workspace", json_from_bytes(sandbox->saved.compiled.workspace));
    json_object_set_new(reply, "user", user_to_json(&sandbox->saved.user));
    json_object_set_new(reply, "file",
                        json_from_bytes(gates_value(&sandbox->saved.compiled.gates, ASKS_SECTION, "file")));
    approval_decide(pending, (enum approval)answer, &call->peer);
    call_answer(call, reply, -1);
    return 0;
}
