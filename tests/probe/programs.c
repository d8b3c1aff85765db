/* The ways to run code from a file. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "probe.h"

/* Starts `fd`, or else the first argument, with no input or output. Says its exit status. */
static int start(int fd, char **arguments)
{
    int ends[2], error = 0, status;
    TRY(pipe2(ends, O_CLOEXEC));
    pid_t child = TRY(fork());
    if (!child) {
        int null = open("/dev/null", O_RDWR);
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
        if (fd < 0)
            execv(arguments[0], arguments);
        else
            fexecve(fd, arguments, environ);
        _exit(write(ends[1], &errno, sizeof errno) < 0);
    }
    close(ends[1]);
    TRY(read(ends[0], &error, sizeof error));
    close(ends[0]);
    TRY(waitpid(child, &status, 0));
    say("%d", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return -error;
}

static int copy_to_memory(const char *path)
{
    AUTO_CLOSE int source = TRY(open(path, O_RDONLY));
    int copy = TRY(memfd_create("copy", MFD_CLOEXEC));
    TRY(sendfile(copy, source, NULL, INT_MAX));
    return copy;
}

VERB(exec, 1)
{
    return start(-1, arguments);
}

/* Starts it in the background, in a process whose current folder is always the probe's own. */
VERB(exec_sharing_folder, 1)
{
    if (!TRY(syscall(SYS_clone, CLONE_FS | SIGCHLD, NULL, NULL, NULL, NULL)))
        _exit(execv(arguments[0], arguments) < 0);
    return 0;
}

VERB(exec_fd, 1)
{
    AUTO_CLOSE int fd = TRY(open(arguments[0], O_PATH));
    return start(fd, arguments);
}

VERB(exec_memory, 1)
{
    AUTO_CLOSE int fd = copy_to_memory(arguments[0]);
    return fd < 0 ? fd : start(fd, arguments);
}

VERB(map_code, 1)
{
    AUTO_CLOSE int fd = TRY(open(arguments[0], O_RDONLY));
    return outcome((long)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0));
}

/* Maps it as data first. */
VERB(protect_code, 1)
{
    AUTO_CLOSE int fd = TRY(open(arguments[0], O_RDONLY));
    void *data = (void *)TRY(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0));
    return outcome(mprotect(data, 1, PROT_READ | PROT_EXEC));
}

/* As a just-in-time compiler does. */
VERB(map_anonymous_code, 0)
{
    void *data = (void *)TRY(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return outcome(mprotect(data, 1, PROT_READ | PROT_EXEC));
}

/* Keeps a writable, shared mapping of the file, and no descriptor. */
VERB(map_shared, 1)
{
    AUTO_CLOSE int fd = TRY(open(arguments[0], O_RDWR));
    return outcome((long)mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
}
