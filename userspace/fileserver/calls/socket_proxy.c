/*
 * Connections to the unix sockets outside that a policy grants. The system call server stands between the two
 * ends, since a service may pass descriptors, and one of the host's files or folders would lead round the
 * file server. The service sees this process, with the caller's user and cgroup.
 */
#include <linux/magic.h>

#include "fileserver/calls/syscall_server.h"
#include "fileserver/report.h"
#include "fileserver/thread.h"

/* The kernel's own limits on one message, by default. */
#define MESSAGE_BYTES_MAX (208 << 10)
#define MESSAGE_DESCRIPTORS_MAX 253

struct socket_proxy {
    struct held_call call;
    int caller; /* its own socket */
    int target;
    int inner;
    int outer;
};

int socket_connect_to(int socket, int target)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    descriptor_path(address.sun_path, target);
    return result_of(connect(socket, (struct sockaddr *)&address, sizeof address));
}

static bool may_enter(const struct socket_proxy *proxy, int fd)
{
    struct statfs filesystem;
    struct stat status;
    if (fstatfs(fd, &filesystem) == 0 && fstat(fd, &status) == 0 &&
        (filesystem.f_type == PIPEFS_MAGIC || (S_ISREG(status.st_mode) && status.st_nlink == 0)))
        return true;
    AUTO_FREE char *name = read_link(AT_FDCWD, DESCRIPTOR_PATH(fd));
    report(&(struct finding){proxy->call.thread, KIND_FILE, OP_RECEIVE, VERDICT_DENY, SEVERITY_WARNING,
                             RULE_ISOLATION, .target = name});
    return false;
}

static bool forward_one(const struct socket_proxy *proxy, bool inward, char *bytes)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MESSAGE_DESCRIPTORS_MAX * sizeof(int))];
    struct iovec part = {bytes, MESSAGE_BYTES_MAX};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t length = recvmsg(inward ? proxy->outer : proxy->inner, &message, MSG_CMSG_CLOEXEC);
    if (length <= 0)
        return false;
    part.iov_len = length;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    size_t count = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    int *passed = (int *)(control + CMSG_LEN(0));
    for (size_t i = 0; i < count && inward; i++)
        if (!may_enter(proxy, passed[i]))
            message.msg_controllen = 0;
    bool sent = sendmsg(inward ? proxy->inner : proxy->outer, &message, MSG_NOSIGNAL) == length;
    for (size_t i = 0; i < count; i++)
        close(passed[i]);
    return sent;
}

static void forward(const struct socket_proxy *proxy, bool inward)
{
    AUTO_FREE char *bytes = allocate(MESSAGE_BYTES_MAX, 1);
    while (forward_one(proxy, inward, bytes))
        ;
    shutdown(inward ? proxy->outer : proxy->inner, SHUT_RD);
    shutdown(inward ? proxy->inner : proxy->outer, SHUT_WR);
    /* Once the caller has closed its end, nothing more can be delivered, however long the service stays. */
    if (!inward && poll(&(struct pollfd){.fd = proxy->inner}, 1, -1) > 0)
        shutdown(proxy->outer, SHUT_RDWR);
}

static void *forward_inward(void *proxy)
{
    forward(proxy, true);
    return NULL;
}

/* Binding no name gives one, in the network namespace of the sandbox's unix sockets. */
static int connect_caller(struct socket_proxy *proxy, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    AUTO_CLOSE int listener = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, name, sizeof address.sun_family) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, name, &size) < 0 || connect(proxy->caller, name, size) < 0)
        return -errno;
    return result_of(proxy->inner = accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

static int connect_both_ends(struct socket_proxy *proxy)
{
    int type;
    TRY(proxy->caller);
    TRY(result_of(getsockopt(proxy->caller, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type})));
    /* A datagram socket inside has no name that a service could answer to. */
    if (type == SOCK_DGRAM)
        return socket_connect_to(proxy->caller, proxy->target);
    proxy->outer = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    return proxy->outer < 0 ? -errno : socket_connect_to(proxy->outer, proxy->target) ?: connect_caller(proxy, type);
}

static void socket_proxy_free(struct socket_proxy *proxy)
{
    close_descriptor(&proxy->caller);
    close_descriptor(&proxy->target);
    close_descriptor(&proxy->inner);
    close_descriptor(&proxy->outer);
    free(proxy);
}

static void *serve(void *context)
{
    struct socket_proxy *proxy = context;
    pthread_t other;
    int result = connect_both_ends(proxy);
    close_descriptor(&proxy->caller);
    bool forwards = result == 0 && proxy->inner >= 0;
    if (forwards)
        result = -pthread_create(&other, NULL, forward_inward, proxy);
    call_finish(proxy->call.id, result);
    if (forwards && result == 0) {
        forward(proxy, false);
        pthread_join(other, NULL);
    }
    socket_proxy_free(proxy);
    return NULL;
}

void socket_proxy_open(const struct held_call *call, int target)
{
    struct socket_proxy *proxy = allocate(1, sizeof *proxy);
    *proxy = (struct socket_proxy){*call, thread_copy_descriptor(call->thread, (int)call->arguments[0]),
                                   target, -1, -1};
    int result = call_waits(call->id) ? run_in_thread(serve, proxy) : -EINTR;
    if (result == 0)
        return;
    socket_proxy_free(proxy);
    call_finish(call->id, result);
}
