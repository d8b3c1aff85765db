
#include "client/commands.h"
#include "resolver/server.h"

int command_resolver(int, char **)
{
    struct error error;
    resolver_run(STDIN_FILENO, &error);
    complain("%s", error.text);
    return EXIT_FAILURE;
}
