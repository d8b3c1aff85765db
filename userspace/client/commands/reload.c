#include "client/commands.h"

int command_reload(struct options *options, struct error *error)
{
    json_t *outcomes = json_array();
    int status = EXIT_SUCCESS;
    if (client_gather(client_request("reload", options->operands[0]), "sandboxes", outcomes, error) < 0)
        status = complain_of(error, EXIT_FAILURE);
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        const json_t *outcome = json_array_get(outcomes, i);
        const char *name = json_get_text(outcome, "name"), *failure = json_get_bytes(outcome, "failure");
        if (failure) {
            fail(error, EINVAL, "%s keeps its old policy: %s", name, failure);
            status = complain_of(error, EXIT_FAILURE);
        } else if (!options->quiet) {
            show_answer_notices(outcome);
            printf("reloaded %s\n", name);
        }
    }
    return status;
}
