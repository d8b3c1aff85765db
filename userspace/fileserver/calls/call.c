/* The answers to a call that the seccomp filter holds up. */
#include <linux/seccomp.h>

#include "fileserver/calls/syscall_server.h"
#include "fileserver/report.h"

int call_listener;

void call_finish(uint64_t id, int outcome)
{
    struct seccomp_notif_resp response = {
        .id = id,
        .error = outcome < 0 ? outcome : 0,
        .flags = outcome == CALL_GO_ON ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
    };
    if (outcome != CALL_ANSWERED)
        ioctl(call_listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void call_return(uint64_t id, int value)
{
    ioctl(call_listener, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = id, .val = value});
}

bool call_waits(uint64_t id)
{
    return ioctl(call_listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

int call_give(const struct held_call *call, int fd, bool close_on_exec, bool finish)
{
    struct seccomp_notif_addfd addition = {
        .id = call->id,
        .flags = finish ? SECCOMP_ADDFD_FLAG_SEND : 0,
        .srcfd = fd,
        .newfd_flags = close_on_exec ? O_CLOEXEC : 0,
    };
    int number = ioctl(call_listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
    return number < 0 ? -errno : number;
}

int call_refuse(const struct held_call *call, enum operation operation, enum severity severity,
                uint32_t number)
{
    report(&(struct finding){call->thread, KIND_PROCESS, operation, VERDICT_DENY, severity, RULE_ISOLATION,
                             .number = number});
    return -EPERM;
}
