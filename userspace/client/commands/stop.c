#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/json_bytes.h"

int command_stop(int argc, char **argv)
{
    static const struct usage usage = {.least = 1, .most = 1, .options = "", .example = "stop NAME"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    struct error error;
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_t *request = json_pack("{ss so}", "do", "stop", "name", json_from_bytes(options.operands[0]));
    return client_ask_owner(request, &reply, &error) < 0 ? complain_of(&error) : EXIT_SUCCESS;
}
