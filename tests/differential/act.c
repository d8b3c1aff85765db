/* The real system calls. */
#include <netinet/in.h>

#include "differ.h"

/* The namespace back end judges a folder when it is listed, not when it is opened. */
static int look_at(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char entries[sizeof(struct dirent64)];
    return fd < 0 || (getdents64(fd, entries, sizeof entries) < 0 && errno != ENOTDIR) ? -1 : 0;
}

static int put(const char *path, int flags, const char *content)
{
    AUTO_CLOSE int file = open(path, flags | O_CLOEXEC, 0644);
    return file < 0 || (*content && write(file, content, strlen(content)) < 0) ? -1 : 0;
}

static int connect_to(const char *target)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    AUTO_CLOSE int fd = socket(*target == '/' ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    memcpy(local.sun_path, target, strnlen(target, sizeof local.sun_path - 1));
    if (*target == '/')
        return connect(fd, (struct sockaddr *)&local, sizeof local);
    struct sockaddr_in loopback = {.sin_family = AF_INET,
                                   .sin_port = htons(strtoul(strchr(target, ':') + 1, NULL, 10)),
                                   .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return connect(fd, (struct sockaddr *)&loopback, sizeof loopback);
}

static int run(const struct step *step)
{
    AUTO_FREE char *command = format_text("%s%s", step->path, step->second);
    AUTO_STRINGS strings words = split_words(command);
    vector_push(&words, NULL);
    return execv(step->path, words.items);
}

static int call(const struct step *step)
{
    switch (step->operation) {
    case OP_READ:
        return look_at(step->path);
    case OP_WRITE:
        return put(step->path, step->flags, "");
    case OP_CREATE:
        return put(step->path, O_WRONLY | O_CREAT | step->flags, step->second);
    case OP_MKDIR:
        return mkdir(step->path, 0755);
    case OP_SYMLINK:
        return symlink(step->second, step->path);
    case OP_REMOVE:
        return unlinkat(AT_FDCWD, step->path, step->flags);
    case OP_TRUNCATE:
        return truncate(step->path, 0);
    case OP_CHMOD:
        return chmod(step->path, 0755);
    case OP_RENAME:
        return renameat2(AT_FDCWD, step->path, AT_FDCWD, step->second, step->flags);
    case OP_LINK:
        return link(step->path, step->second);
    case OP_EXEC:
        return run(step);
    default:
        return connect_to(step->path);
    }
}

int make_call(const struct step *step)
{
    return call(step) < 0 ? errno : 0;
}

static int as_writer(const struct step *step)
{
    int ends[2];
    if (pipe(ends) < 0 || write_whole(ends[1], step, sizeof *step) < 0 || dup2(ends[0], STDIN_FILENO) < 0)
        return ECHILD;
    AUTO_FREE char *program = path_from(WRITERS_FOLDER, step->writer);
    execl(program, program, "once", NULL);
    return ECHILD;
}

static int in_child(const struct step *step)
{
    pid_t child = fork();
    if (child == 0) {
        /* Even audit mode refuses this, so the event ties the step to its process. */
        mkdir(format_text("%s/.ssh/%u", home, step->number), 0700);
        _exit(*step->writer ? as_writer(step) : make_call(step));
    }
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : ECHILD;
}

int act(void)
{
    for (struct step step; read(STDIN_FILENO, &step, sizeof step) == sizeof step;) {
        int code = step.number ? in_child(&step) : make_call(&step);
        if (write_whole(STDOUT_FILENO, &code, sizeof code) < 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
