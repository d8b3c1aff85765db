#include "fileserver/calls/syscall_server.h"

#include <linux/seccomp.h>

#include "fileserver/calls/exec_trace.h"
#include "fileserver/calls/table.h"
#include "fileserver/programs.h"
#include "lib/namespace/helper.h"
#include "lib/namespace/live_policy.h"

static int listener;

void call_finish(uint64_t id, int outcome)
{
    struct seccomp_notif_resp response = {
        .id = id,
        .error = outcome < 0 ? outcome : 0,
        .flags = outcome == CALL_GO_ON ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
    };
    if (outcome != CALL_ANSWERED)
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void call_return(uint64_t id, int value)
{
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = id, .val = value});
}

bool call_waits(uint64_t id)
{
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

int call_give(const struct held_call *call, int fd, bool close_on_exec, bool finish)
{
    struct seccomp_notif_addfd gift = {
        .id = call->id,
        .flags = finish ? SECCOMP_ADDFD_FLAG_SEND : 0,
        .srcfd = fd,
        .newfd_flags = close_on_exec ? O_CLOEXEC : 0,
    };
    int number = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    return number < 0 ? -errno : number;
}

static void take_call(void)
{
    struct seccomp_notif notice = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return;
    struct held_call call = {notice.id, (pid_t)notice.pid, notice.data.nr, {0}};
    memcpy(call.arguments, notice.data.args, sizeof call.arguments);
    call_finish(call.id, calls_handle(&call));
}

void syscall_server_run(int filter_listener, int proc)
{
    listener = filter_listener;
    signals_open(proc);
    struct pollfd sources[] = {{.fd = listener, .events = POLLIN},
                               {.fd = HELPER_ANSWERS, .events = POLLIN},
                               {.fd = exec_trace_open(), .events = POLLIN}};
    if (sources[2].fd < 0)
        return;
    while ((poll(sources, COUNT_OF(sources), -1) >= 0 || errno == EINTR) && !(sources[0].revents & POLLHUP)) {
        struct held_answer answer;
        rules_refresh();
        if (sources[2].revents & POLLIN)
            exec_trace_collect();
        if (sources[0].revents & POLLIN)
            take_call();
        if (sources[1].revents & POLLIN && read(HELPER_ANSWERS, &answer, sizeof answer) == sizeof answer)
            programs_answer(answer.ticket, answer.allow);
    }
}
