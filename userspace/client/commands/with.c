
#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/json_bytes.h"
#include "lib/protocol/secret_output.h"

int command_with(int argc, char **argv)
{
    int first = argc > 2 && !strcmp(argv[2], "--") ? 3 : 2;
    if (first >= argc || argv[1][0] == '-') {
        complain("use: agentguard with SECRET -- COMMAND...");
        return SECRET_OUTPUT_FAILURE;
    }
    struct error error;
    AUTO_REPLY struct reply reply = NO_REPLY;
    const strings command = {argv + first, (size_t)(argc - first), 0};
    json_t *request = json_pack("{ss so so}", "do", "with", "secret", json_from_bytes(argv[1]), "argv",
                                json_from_strings(&command));
    int result = client_ask_owner(request, &reply, &error);
    if (result == 0 && (result = secret_output_receive(reply.descriptors[0])) < 0)
        fail(&error, EPIPE, "the supervisor went away before the command had ended");
    if (result >= 0)
        return result;
    complain_of(&error);
    return SECRET_OUTPUT_FAILURE;
}
