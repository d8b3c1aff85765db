/* What every step of the set-up uses. */
#include "namespace_setup/setup.h"

struct user user;

void give_up(int result, const struct error *error)
{
    helper_refuse_command(result, error);
    exit(EXIT_FAILURE);
}

bool place(int fd, int number)
{
    return fd >= 0 && dup2(fd, number) >= 0 && close(fd) == 0;
}
