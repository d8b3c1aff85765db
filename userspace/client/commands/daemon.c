#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/spawn.h"

int command_daemon(int argc, char **argv)
{
    static const struct usage usage = {.options = "backend", .example = "daemon [--backend NAME]"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    struct error error;
    const char *words[] = {PROGRAM_NAMES[PROGRAM_DAEMON], MODE_DAEMON, backend_name(options.backend), NULL};
    int program = program_open(PROGRAM_DAEMON, &error);
    if (program >= 0 && fexecve(program, (char **)words, environ) < 0)
        fail_system(&error, errno, "cannot run %s", words[0]);
    return complain_of(&error);
}
