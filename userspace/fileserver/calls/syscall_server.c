#include "fileserver/calls/syscall_server.h"

#include <linux/seccomp.h>

#include "fileserver/report.h"
#include "lib/base/cgroup.h"
#include "lib/base/fd_message.h"
#include "lib/namespace/live_policy.h"

static void take_call(void)
{
    struct seccomp_notif notice = {0};
    if (ioctl(call_listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return;
    struct held_call call = {notice.id, (pid_t)notice.pid, notice.data.nr, {0}};
    memcpy(call.arguments, notice.data.args, sizeof call.arguments);
    call_finish(call.id, filter_handle(&call));
}

/* Until no process has the filter any more. */
static void serve(void)
{
    struct pollfd sources[] = {{.fd = call_listener, .events = POLLIN},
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

static bool is_in_our_cgroup(int connection)
{
    struct ucred peer;
    AUTO_FREE char *ours = NULL, *theirs = NULL;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           cgroup_of_process(0, &ours) == 0 && cgroup_of_process(peer.pid, &theirs) == 0 &&
           strcmp(ours, theirs) == 0;
}

/* Gets the listener of the command's seccomp filter. */
static bool admit_command(void)
{
    AUTO_CLOSE int filter = memfd_create("filter", MFD_CLOEXEC);
    int result = filter < 0 ? -errno : filter_compile(filter);
    if (result < 0) {
        struct error error;
        helper_refuse_command(fail_system(&error, result, "cannot compile the seccomp filter"), &error);
        return false;
    }
    AUTO_CLOSE int command = -1;
    do {
        close_descriptor(&command);
        command = accept4(HELPER_LISTENER, NULL, NULL, SOCK_CLOEXEC);
    } while (command >= 0 && !is_in_our_cgroup(command));
    int given[JOIN_DESCRIPTORS];
    for (int which = 0; which < JOIN_DESCRIPTORS; which++)
        given[which] = which == JOIN_FILTER ? filter : HELPER_JOIN + which;
    result =
        fd_message_send(command, &(struct join_reply){0}, sizeof(struct join_reply), given, COUNT_OF(given));
    close_range(HELPER_JOIN, HELPER_JOIN + JOIN_DESCRIPTORS - 1, 0);
    return result == 0 && fd_message_receive(command, &(char){0}, 1, &call_listener, 1) == 0 &&
           call_listener >= 0;
}

/*
 * The first process is the last of its namespace to go, and by then each mapping has sent its pages. A thread
 * that was being traced must be waited for here too.
 */
static void wind_down(void)
{
    close(HELPER_TO_FIRST_PROCESS);
    int status = 0;
    for (pid_t ended = 0; ended >= 0 && ended != helper_shared->first_process;)
        ended = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
    if (WIFSIGNALED(status))
        report_death("the first process");
    if (poll(&(struct pollfd){.fd = HELPER_TO_FILE_SERVER}, 1, 0) > 0)
        report_death("the file server");
    else if (kill(helper_shared->file_server, SIGTERM) == 0)
        TEMP_FAILURE_RETRY(waitpid(helper_shared->file_server, NULL, 0));
}

int syscall_server_run(void)
{
    if (!admit_command()) {
        kill(helper_shared->file_server, SIGKILL);
        return EXIT_FAILURE;
    }
    if (write(HELPER_TO_FIRST_PROCESS, "", 1) == 1)
        serve();
    wind_down();
    return EXIT_SUCCESS;
}
