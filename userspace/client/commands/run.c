#include "client/commands.h"
#include "client/run/launch.h"
#include "client/run/wrapper.h"

int command_run(int argc, char **argv)
{
    struct error error;
    CLEANUP(options_clear) struct options options = {0};
    if (options_parse(argc, argv, OPERANDS_COMMAND, NULL, &options, &error) < 0) {
        complain("%s", error.text);
        return EXIT_OWN_FAILURE;
    }
    if (!options.operand_count || options.help) {
        complain("give a command, as in: agentguard run -- claude ('agentguard help run' lists the options)");
        return EXIT_OWN_FAILURE;
    }
    const struct wrapper_spec spec = {.argv = options.operands, .events = -1, .output = STDOUT_FILENO};
    return launch_imitate(wrapper_run(&options, &spec));
}
