#include "client/run/run.h"
#include "lib/base/spawn.h"

int standalone_start(enum backend backend, struct standalone *started, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_system(error, errno, "cannot start a supervisor");
    AUTO_CLOSE int ours = ends[0];
    pid_t pid = program_spawn(PROGRAM_DAEMON, WORDS(MODE_STANDALONE, backend_name(backend)),
                              (int[]){ends[1], -1, STDERR_FILENO}, 3, error);
    close(ends[1]);
    TRY(pid);
    started->pid = pid;
    if (TEMP_FAILURE_RETRY(read(ours, error, sizeof *error)) != sizeof *error)
        return fail(error, EIO, "the supervisor died as it started");
    started->socket = copy_text(error->text);
    return error->text[0] == '/' ? 0 : -EIO;
}

void standalone_finish(struct standalone *started)
{
    if (started->pid > 0 && kill(started->pid, SIGTERM) == 0 && kill(started->pid, SIGCONT) == 0 &&
        child_status(started->pid) > 0)
        child_status(program_spawn(PROGRAM_DAEMON, WORDS(MODE_CLEAN_UP, ""), (int[]){-1, -1, STDERR_FILENO},
                                   3, &(struct error){0}));
}
