/* `approve` and `reject`. */
#include "client/approval.h"
#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/quantity.h"

static int list(bool json)
{
    struct error error;
    json_auto_t *questions = json_array();
    if (approval_list(questions, &error) < 0)
        return complain_of(&error);
    if (!json && !json_array_size(questions))
        puts("No call is held.");
    for (size_t i = 0; i < json_array_size(questions); i++) {
        if (!json)
            approval_show(json_array_get(questions, i));
        else if (json_dumpf(json_array_get(questions, i), stdout, JSON_COMPACT | JSON_ENSURE_ASCII) == 0)
            putchar('\n');
    }
    return EXIT_SUCCESS;
}

static int respond(const struct options *options, enum approval answer)
{
    uint64_t number = 0;
    if (!options->operand_count)
        return list(options->json);
    if (options->operand_count > 1 && parse_count(options->operands[1], &number) < 0) {
        complain(
            "after the sandbox's name comes the number of a held call, which 'agentguard approve' shows");
        return EXIT_USAGE;
    }
    return approval_send(options->operands[0], number, answer, options->json);
}

int command_approve(int argc, char **argv)
{
    bool once = false, for_run = false, always = false;
    const struct own_option own[] = {
        {"once", NULL, &once}, {"run", NULL, &for_run}, {"always", NULL, &always}, {0}};
    const struct usage usage = {.most = 2,
                                .options = "once run always json",
                                .own = own,
                                .example = "approve [NAME [NUMBER]] [--run | --always]"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    if (once + for_run + always > (options.operand_count > 0)) {
        complain("use: agentguard %s", usage.example);
        return EXIT_USAGE;
    }
    return respond(&options, always ? APPROVAL_ALWAYS : for_run ? APPROVAL_FOR_RUN : APPROVAL_ONCE);
}

int command_reject(int argc, char **argv)
{
    static const struct usage usage = {.most = 2, .options = "json", .example = "reject [NAME [NUMBER]]"};
    CLEANUP(options_clear) struct options options = {0};
    return usage_parse(argc, argv, &usage, &options) ? respond(&options, APPROVAL_NO) : EXIT_USAGE;
}
