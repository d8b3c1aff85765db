#include "client/run/run.h"
#include "client/commands.h"

int command_run(struct options *options, struct error *error)
{
    struct run run = {.options = options,
                      .argv = options->operands,
                      .offers_panel = true,
                      .on_event = secret_command_start};
    return launch_exit_like(run_sandboxed(&run, error));
}
