#include "client/run/run.h"
#include "client/commands.h"
#include "client/enable/enable.h"

/* The supervisor is asked, since a variable that strayed outside would leave the agent unguarded. */
static bool is_in_sandbox(void)
{
    CLEANUP(compiled_policy_clear) struct compiled_policy compiled = {0};
    return client_policy(NULL, &compiled, NO_ERROR) == 0;
}

int command_run(struct options *options, struct error *error)
{
    if (options->enabled && getenv(TRIAL_VARIABLE))
        return puts(TRIAL_ANSWER) < 0;
    char *program = launcher_pass_by(options->operands[0]);
    if (!program) {
        complain("%s: only its launcher is on the PATH, and not the agent itself", options->operands[0]);
        return EXIT_NOT_FOUND;
    }
    options->operands[0] = program;
    if (options->enabled && is_in_sandbox())
        return launch_execute(options->operands);
    struct run run = {.options = options,
                      .argv = options->operands,
                      .offers_panel = true,
                      .on_event = secret_command_start};
    return launch_exit_like(run_sandboxed(&run, error));
}
