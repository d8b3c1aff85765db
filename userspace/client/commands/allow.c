/* `allow`, and `revoke`, which undoes it. */
#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/clock.h"
#include "lib/base/json_bytes.h"
#include "lib/base/quantity.h"
#include "lib/protocol/grant.h"

#define RULE_OPTIONS "read write expose host socket deny"

static int send_grants(const char *verb, const struct options *options, uint64_t seconds)
{
    CLEANUP(grants_clear) grants list = {0};
    vector_foreach (rule, &options->request.rules)
        grants_add(&list, &(struct grant){*rule, seconds * MICROSECONDS});
    struct error error;
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_t *request = json_pack("{ss so so}", "do", verb, "name", json_from_bytes(options->operands[0]),
                                "grants", grants_to_json(&list, 0));
    if (client_ask_owner(request, &reply, &error) < 0)
        return complain_of(&error);
    show_answer_notices(reply.json);
    return EXIT_SUCCESS;
}

int command_allow(int argc, char **argv)
{
    const char *term = NULL;
    const struct usage usage = {
        .least = 1,
        .most = 1,
        .options = RULE_OPTIONS " for",
        .own = (const struct own_option[]){{"for", &term, NULL}, {0}},
        .example = "allow NAME --read|--write|--expose|--host|--socket|--deny X [--for 10m]"};
    CLEANUP(options_clear) struct options options = {0};
    uint64_t seconds = 0;
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    if (!options.request.rules.count)
        complain("say what to allow: agentguard %s", usage.example);
    else if (term && (parse_seconds(term, &seconds) < 0 || seconds > UINT32_MAX))
        complain("--for %s: give a time such as 90s, 10m or 2h", term);
    else
        return send_grants("allow", &options, seconds);
    return EXIT_USAGE;
}

int command_revoke(int argc, char **argv)
{
    static const struct usage usage = {.least = 1,
                                       .most = 1,
                                       .options = RULE_OPTIONS,
                                       .example =
                                           "revoke NAME [--read|--write|--expose|--host|--socket|--deny X]"};
    CLEANUP(options_clear) struct options options = {0};
    return usage_parse(argc, argv, &usage, &options) ? send_grants("revoke", &options, 0) : EXIT_USAGE;
}
