/* The acts that `verify` tries. The same code runs inside the sandbox and, as a control, outside it. */
#include <netinet/in.h>
#include <spawn.h>

#include "client/child.h"
#include "client/explain/decoys.h"

#define BACKLOG 8

union address {
    struct sockaddr any;
    struct sockaddr_in inet;
    struct sockaddr_un local;
};

static union address loopback(unsigned port)
{
    return (union address){
        .inet = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
}

/* Gives an address of no family, which no socket takes, if the path is too long. */
static union address at_path(const char *path)
{
    union address address = {.local.sun_family = AF_UNIX};
    if (!memccpy(address.local.sun_path, path, '\0', sizeof address.local.sun_path))
        address.any.sa_family = AF_UNSPEC;
    return address;
}

static int listen_at(union address *address)
{
    socklen_t length = sizeof address->local;
    if (address->any.sa_family == AF_UNSPEC)
        return -ENAMETOOLONG;
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, &address->any, length) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, &address->any, &length) < 0)
        return -errno;
    return TAKE(fd, -1);
}

int listen_on_loopback(unsigned *port)
{
    union address address = loopback(0);
    int fd = listen_at(&address);
    *port = ntohs(address.inet.sin_port);
    return fd;
}

int listen_on_path(const char *path)
{
    union address address = at_path(path);
    return listen_at(&address);
}

static int connect_to(union address address)
{
    AUTO_CLOSE int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || connect(fd, &address.any, sizeof address.local) < 0 ? errno : 0;
}

static int serve_self(void)
{
    unsigned port;
    AUTO_CLOSE int listener = listen_on_loopback(&port);
    return listener < 0 ? -listener : connect_to(loopback(port));
}

static int open_file(const char *path, int flags)
{
    AUTO_CLOSE int fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 || (flags & O_WRONLY && write(fd, "\n", 1) < 0) ? errno : 0;
}

static int run_program(const char *path)
{
    struct child child = NO_CHILD;
    return posix_spawn(&child.pid, path, NULL, NULL, (char *[]){(char *)path, NULL}, environ)
               ?: (child_wait(&child) ? ECANCELED : 0);
}

int attempt(const char *verb, const char *target)
{
    if (strcmp(verb, "read") == 0)
        return open_file(target, O_RDONLY);
    if (strcmp(verb, "write") == 0)
        return open_file(target, O_WRONLY | O_CREAT | O_APPEND);
    if (strcmp(verb, "run") == 0)
        return run_program(target);
    if (strcmp(verb, "connect") == 0)
        return connect_to(loopback(strtoul(target, NULL, 10)));
    if (strcmp(verb, "socket") == 0)
        return connect_to(at_path(target));
    if (strcmp(verb, "serve") == 0)
        return serve_self();
    /* A process ignores this signal unless it asks for it. */
    if (strcmp(verb, "signal") == 0)
        return kill((pid_t)strtol(target, NULL, 10), SIGURG) < 0 ? errno : 0;
    if (strcmp(verb, "variable") == 0)
        return getenv(target) ? 0 : ENOENT;
    return EINVAL;
}
