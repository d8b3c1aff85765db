/* The command starts in the process group of `run`, which may hold the rest of a pipeline or a script. */
#include <sys/pidfd.h>

#include "fileserver/calls/syscall_server.h"
#include "fileserver/thread.h"

#define STAT_BYTES_MAX 512

/* A group that was made outside has no number inside. */
static bool is_in_outer_group(int process)
{
    char line[STAT_BYTES_MAX] = "";
    AUTO_CLOSE int fd = openat(process, "stat", O_RDONLY | O_CLOEXEC);
    /* The name is followed by the state, the parent and the group. */
    char *at = fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    for (int skipped = 0; at && skipped < 3; skipped++)
        at = strchr(at + 1, ' ');
    return at && strncmp(at, " 0 ", 3) == 0;
}

int signals_send_to_group(const struct held_call *call)
{
    if (thread_has_own_group(call->thread))
        return CALL_GO_ON;
    static DIR *processes;
    processes = processes ?: fdopendir(HELPER_PROC);
    if (!processes)
        return -EPERM;
    rewinddir(processes);
    for (const struct dirent *entry; (entry = readdir(processes));) {
        if (strtol(entry->d_name, NULL, 10) <= 1)
            continue;
        AUTO_CLOSE int process = openat(dirfd(processes), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (is_in_outer_group(process) && pidfd_send_signal(process, (int)call->arguments[1], NULL, 0) < 0 &&
            errno == EINVAL)
            return -EINVAL;
    }
    return 0;
}

int signals_adjust_group(const struct held_call *call)
{
    if ((int)call->arguments[1] != 0 || thread_has_own_group(call->thread))
        return CALL_GO_ON;
    return call_refuse(call, OP_ADJUST, SEVERITY_CRITICAL, getpgid(call->thread));
}

static bool is_outer_terminal(pid_t thread, int fd)
{
    AUTO_CLOSE int folder = thread_open(thread, AT_FDCWD, "/dev/pts");
    struct stat own, status;
    return isatty(fd) && (fstat(folder, &own) < 0 || !S_ISDIR(own.st_mode) || fstat(fd, &status) < 0 ||
                          status.st_dev != own.st_dev);
}

/*
 * O_ASYNC has a terminal signal its foreground group, whoever is in that. Another thread could swap the
 * descriptor, so a child makes the call, under the number that the signal is to carry.
 */
int signals_ask_for_input(const struct held_call *call)
{
    int number = (int)call->arguments[0], value = (int)call->arguments[2];
    bool by_ioctl = call->number == SYS_ioctl;
    AUTO_CLOSE int fd = thread_copy_descriptor(call->thread, number);
    TRY(fd);
    TRY(by_ioctl ? thread_read(call->thread, call->arguments[2], &value, sizeof value) : 0);
    if (!call_waits(call->id))
        return 0;
    if (value && is_outer_terminal(call->thread, fd))
        return call_refuse(call, OP_SIGNAL, SEVERITY_WARNING, 0);
    pid_t child = fork();
    if (child == 0) {
        bool done = dup2(fd, number) >= 0 &&
                    (by_ioctl ? ioctl(number, FIOASYNC, &value) : fcntl(number, F_SETFL, value)) == 0;
        _exit(done ? 0 : errno);
    }
    int status;
    return child < 0 || waitpid(child, &status, 0) < 0 ? -errno : -WEXITSTATUS(status);
}
