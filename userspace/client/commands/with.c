#include "client/commands.h"
#include "lib/protocol/secret_output.h"

int command_with(struct options *options, struct error *error)
{
    int first = strcmp(options->operands[1], "--") == 0 ? 2 : 1;
    const strings command = {options->operands + first, options->operand_count - first, 0};
    if (!command.count)
        return fail_with_usage(options->command, error);
    struct reply reply = NO_REPLY;
    json_t *request =
        client_request_with("with", NULL, "{so so}", "secret", json_from_bytes(options->operands[0]), "argv",
                            json_from_strings(&command));
    TRY(client_ask_owner(request, &reply, error));
    int status = secret_output_receive(reply.descriptor);
    return status < 0 ? fail(error, EPIPE, "the supervisor went away before the command had ended") : status;
}
