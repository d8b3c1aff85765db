/* Carries out what the user chose for a row. */
#include "client/panel/list.h"
#include "client/saved_policy.h"
#include "lib/policy/read/load.h"
#include "lib/protocol/grant.h"

static int save(const struct run *run, const char *key, const char *value, struct error *error)
{
    AUTO_FREE char *workspace = json_get_bytes(run->started.json, "workspace");
    AUTO_FREE char *path = saved_policy_path(run->options->request.home, workspace);
    return saved_policy_add(path, workspace, key, value, error);
}

static int answer_held_call(const struct run *run, const struct row *row, enum approval answer,
                            struct error *error)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_t *request =
        client_request_with("answer", run->id, "{sI si}", "request", row->request, "answer", answer);
    TRY(client_ask(run->socket, request, &reply, error));
    return answer == APPROVAL_ALWAYS ? save(run, APPROVED_KEY, json_get_text(reply.json, "act"), error) : 0;
}

static int apply_fix(const struct run *run, const struct fix *fix, enum approval answer, struct error *error)
{
    CLEANUP(grants_clear) grants list = {0};
    vector_foreach (flag, &fix->flags) {
        AUTO_FREE char *value = fix_flag_value(flag);
        grants_add(&list, &(struct grant){.rule = {flag->kind, value}});
    }
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_t *request = client_request_with("allow", run->id, "{so}", "grants", grants_to_json(&list, 0));
    TRY(client_ask(run->socket, request, &reply, error));
    for (size_t at = 0; answer == APPROVAL_ALWAYS && at < list.count; at++)
        TRY(save(run, rule_key(list.items[at].rule.kind), list.items[at].rule.text, error));
    return 0;
}

int row_decide(const struct run *run, const struct row *row, enum approval answer, struct error *error)
{
    if (row->request)
        return answer_held_call(run, row, answer, error);
    return answer == APPROVAL_NO ? 0 : apply_fix(run, &row->fix, answer, error);
}
