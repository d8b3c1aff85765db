/* What every step of the set-up uses. */
#include "namespace_setup/setup.h"

struct user user;

void require_success(int result, const struct error *error)
{
    if (result >= 0)
        return;
    helper_refuse_command(result, error);
    exit(EXIT_FAILURE);
}

void require(bool done, const char *failure)
{
    struct error error;
    require_success(done ? 0 : fail_system(&error, errno, "%s", failure), &error);
}

bool place(int fd, int number)
{
    return fd >= 0 && dup2(fd, number) >= 0 && close(fd) == 0;
}
