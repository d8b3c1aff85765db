#include "daemon/cgroup/entry.h"

#include <stdatomic.h>
#include <sys/pidfd.h>

#include "lib/base/cgroup.h"
#include "lib/base/clock.h"
#include "lib/base/process.h"

#define WARM_MICROSECONDS 200000
/* Shorter than a grace period, after which the next move would wait again. */
#define WARM_PERIOD_MICROSECONDS 2000

/* Zero while no move is expected. */
static atomic_uint_least64_t warm_until;
static atomic_bool warming;

static void *keep_warm(void *processes)
{
    /* No process has this pid, but the kernel waits before it looks. */
    static const char nobody[] = "2147483647";
    while (boot_microseconds() < warm_until && write(*(int *)processes, nobody, strlen(nobody)) < 0 &&
           errno == ESRCH)
        usleep(WARM_PERIOD_MICROSECONDS);
    close(*(int *)processes);
    warming = false;
    return NULL;
}

void entry_warm_up(void)
{
    static int processes;
    warm_until = boot_microseconds() + WARM_MICROSECONDS;
    if (warming || !cgroup_mount())
        return;
    AUTO_FREE char *path = format_text("%s/cgroup.procs", cgroup_mount());
    processes = open(path, O_WRONLY | O_CLOEXEC);
    pthread_t thread;
    warming = true;
    if (processes >= 0 && pthread_create(&thread, NULL, keep_warm, &processes) == 0) {
        pthread_detach(thread);
        return;
    }
    close_descriptor(&processes);
    warming = false;
}

static bool status_has(pid_t pid, const char *first, const char *second)
{
    AUTO_FREE char *status = process_read(pid, "status");
    return strstr(status, first) && strstr(status, second);
}

int entry_check_harmless(pid_t pid, uid_t uid, struct error *error)
{
    AUTO_FREE char *ids = format_text("\nUid:\t%u\t%u\t%u\t%u\n", uid, uid, uid, uid);
    /* In this order, since only threads that are made later inherit the flag. */
    if (!status_has(pid, "\nNoNewPrivs:\t1\n", "\nCapPrm:\t0000000000000000\n") ||
        !status_has(pid, "\nThreads:\t1\n", ids))
        return fail(error, EPERM,
                    "only a process of one thread that can gain no privilege may enter a sandbox");
    return 0;
}

int entry_move(int cgroup, pid_t pid, int pidfd, struct error *error)
{
    warm_until = 0;
    int result =
        pidfd_send_signal(pidfd, 0, NULL, 0) < 0 ? -errno : cgroup_write(cgroup, "cgroup.procs", "%d", pid);
    if (result == 0 && pidfd_send_signal(pidfd, 0, NULL, 0) < 0)
        result = -errno;
    return result < 0 ? fail_system(error, result, "cannot move the command into its cgroup") : 0;
}

void entry_undo(int cgroup, const char *origin, pid_t pid, int pidfd)
{
    AUTO_CLOSE int back = cgroup_open(origin, NO_ERROR);
    entry_move(back, pid, pidfd, NO_ERROR);
    cgroup_kill(cgroup);
}
