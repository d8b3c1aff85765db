#include "client/commands.h"

int command_stop(struct options *options, struct error *error)
{
    return client_ask_owner(client_request("stop", options->operands[0]), &NO_REPLY, error);
}
