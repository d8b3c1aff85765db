/*
 * The warden stands between the two ends, since a service may pass descriptors, and one of the host's files
 * or folders would lead round the file server. The service sees the warden, with the caller's user and
 * cgroup.
 */
#include "namespace/bridge.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include "namespace/helper.h"
#include "namespace/report.h"
#include "namespace/thread.h"

/* The kernel's own limits on one message, by default. */
#define MESSAGE_BYTES_MAX (208 << 10)
#define MESSAGE_DESCRIPTORS_MAX 253

struct bridge {
    struct held_call call;
    int caller; /* its own socket */
    int target;
    int inner;
    int outer;
};

int bridge_aim(int socket, int target)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    descriptor_path(address.sun_path, target);
    return connect(socket, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : 0;
}

static bool may_enter(const struct bridge *bridge, int fd)
{
    struct statfs filesystem;
    struct stat status;
    if (fstatfs(fd, &filesystem) == 0 && fstat(fd, &status) == 0 &&
        (filesystem.f_type == PIPEFS_MAGIC || (S_ISREG(status.st_mode) && status.st_nlink == 0)))
        return true;
    AUTO_FREE char *name = read_link(AT_FDCWD, DESCRIPTOR_PATH(fd));
    report(&(struct finding){bridge->call.thread, KIND_FILE, OP_RECEIVE, VERDICT_DENY, SEVERITY_WARNING,
                             RULE_ISOLATION, .target = name});
    return false;
}

static bool forward_one(const struct bridge *bridge, bool inward, char *bytes)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MESSAGE_DESCRIPTORS_MAX * sizeof(int))];
    struct iovec part = {bytes, MESSAGE_BYTES_MAX};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t length = recvmsg(inward ? bridge->outer : bridge->inner, &message, MSG_CMSG_CLOEXEC);
    if (length <= 0)
        return false;
    part.iov_len = length;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    size_t count = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    int *passed = (int *)(control + CMSG_LEN(0));
    for (size_t i = 0; i < count && inward; i++)
        if (!may_enter(bridge, passed[i]))
            message.msg_controllen = 0;
    bool sent = sendmsg(inward ? bridge->inner : bridge->outer, &message, MSG_NOSIGNAL) == length;
    for (size_t i = 0; i < count; i++)
        close(passed[i]);
    return sent;
}

static void forward(const struct bridge *bridge, bool inward)
{
    AUTO_FREE char *bytes = allocate(MESSAGE_BYTES_MAX, 1);
    while (forward_one(bridge, inward, bytes))
        ;
    shutdown(inward ? bridge->outer : bridge->inner, SHUT_RD);
    shutdown(inward ? bridge->inner : bridge->outer, SHUT_WR);
    /* Once the caller has closed its end, nothing more can be delivered, however long the service stays. */
    if (!inward && poll(&(struct pollfd){.fd = bridge->inner}, 1, -1) > 0)
        shutdown(bridge->outer, SHUT_RDWR);
}

static void *forward_inward(void *bridge)
{
    forward(bridge, true);
    return NULL;
}

/* Binding no name gives one, in the network namespace that the sandbox's unix sockets share with the warden.
 */
static int join_caller(struct bridge *bridge, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    AUTO_CLOSE int listener = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, name, sizeof address.sun_family) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, name, &size) < 0 || connect(bridge->caller, name, size) < 0)
        return -errno;
    bridge->inner = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return bridge->inner < 0 ? -errno : 0;
}

static int build(struct bridge *bridge)
{
    int type;
    if (bridge->caller < 0 ||
        getsockopt(bridge->caller, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0)
        return bridge->caller < 0 ? bridge->caller : -errno;
    /* A datagram socket inside has no name that a service could answer to. */
    if (type == SOCK_DGRAM)
        return bridge_aim(bridge->caller, bridge->target);
    bridge->outer = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    return bridge->outer < 0 ? -errno : bridge_aim(bridge->outer, bridge->target) ?: join_caller(bridge, type);
}

static void bridge_free(struct bridge *bridge)
{
    close_descriptor(&bridge->caller);
    close_descriptor(&bridge->target);
    close_descriptor(&bridge->inner);
    close_descriptor(&bridge->outer);
    free(bridge);
}

static void *serve(void *context)
{
    struct bridge *bridge = context;
    pthread_t other;
    int result = build(bridge);
    close_descriptor(&bridge->caller);
    bool forwards = result == 0 && bridge->inner >= 0;
    if (forwards)
        result = -pthread_create(&other, NULL, forward_inward, bridge);
    call_finish(bridge->call.id, result);
    if (forwards && result == 0) {
        forward(bridge, false);
        pthread_join(other, NULL);
    }
    bridge_free(bridge);
    return NULL;
}

void bridge_open(const struct held_call *call, int target)
{
    struct bridge *bridge = allocate(1, sizeof *bridge);
    *bridge = (struct bridge){*call, thread_borrow(call->thread, (int)call->arguments[0]), target, -1, -1};
    int result = call_waits(call->id) ? helper_run_aside(serve, bridge) : -EINTR;
    if (result == 0)
        return;
    bridge_free(bridge);
    call_finish(call->id, result);
}
