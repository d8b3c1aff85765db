#include "lib/base/fd_message.h"

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FD_MESSAGE_DESCRIPTORS_MAX * sizeof(int))];
};

int fd_message_send(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
    union control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    if (count) {
        control.header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), fds, count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int fd_message_receive(int socket, void *bytes, size_t size, int *fds, size_t count)
{
    union control control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){bytes, size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(count * sizeof(int)),
    };
    memset(fds, -1, count * sizeof(int));
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (length < 0)
        return -errno;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, control.bytes + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
    if ((size_t)length == size && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return 0;
    for (size_t i = 0; i < count; i++)
        close_descriptor(&fds[i]);
    return length ? -EPROTO : -ECONNRESET;
}
