
#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/json_bytes.h"

static int report(const json_t *outcome, bool quiet)
{
    const char *name = json_string_value(json_object_get(outcome, "name")) ?: "";
    AUTO_FREE char *failure = json_to_bytes(json_object_get(outcome, "failure"));
    if (failure) {
        struct error error;
        fail(&error, EINVAL, "%s keeps its old policy: %s", name, failure);
        return complain_of(&error);
    }
    if (!quiet) {
        show_answer_notices(outcome);
        printf("reloaded %s\n", name);
    }
    return EXIT_SUCCESS;
}

int command_reload(int argc, char **argv)
{
    static const struct usage usage = {.most = 1, .options = "quiet", .example = "reload [NAME]"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    struct error error;
    json_auto_t *outcomes = json_array();
    json_t *request = json_pack("{ss so}", "do", "reload", "name", json_from_bytes(options.operands[0]));
    int status =
        client_gather(request, "sandboxes", outcomes, &error) < 0 ? complain_of(&error) : EXIT_SUCCESS;
    for (size_t i = 0; i < json_array_size(outcomes); i++)
        status |= report(json_array_get(outcomes, i), options.quiet);
    return status;
}
