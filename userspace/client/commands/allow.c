/* `allow`, and `revoke`, which undoes it. */
#include "client/commands.h"
#include "lib/base/clock.h"
#include "lib/protocol/grant.h"

static int send_grants(const char *verb, const struct options *options, struct error *error)
{
    grants list = {0};
    vector_foreach (rule, &options->request.rules)
        grants_add(&list, &(struct grant){*rule, options->grant_seconds * MICROSECONDS});
    struct reply reply = NO_REPLY;
    json_t *request =
        client_request_with(verb, options->operands[0], "{so}", "grants", grants_to_json(&list, 0));
    TRY(client_ask_owner(request, &reply, error));
    show_answer_notices(reply.json);
    return EXIT_SUCCESS;
}

int command_allow(struct options *options, struct error *error)
{
    if (options->request.rules.count)
        return send_grants("allow", options, error);
    complain("say what to allow: agentguard allow %s", options->command->arguments);
    return EXIT_USAGE;
}

int command_revoke(struct options *options, struct error *error)
{
    return send_grants("revoke", options, error);
}
