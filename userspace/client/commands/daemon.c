#include "client/commands.h"
#include "lib/base/spawn.h"

int command_daemon(struct options *options, struct error *error)
{
    const char *words[] = {PROGRAM_NAMES[PROGRAM_DAEMON], MODE_DAEMON, backend_name(options->backend), NULL};
    int program = program_open(PROGRAM_DAEMON, error);
    TRY(program);
    fexecve(program, (char **)words, environ);
    return fail_system(error, errno, "cannot run %s", words[0]);
}
