#include "client/run/launch.h"

#include "client/run/join.h"
#include "lib/base/cgroup.h"
#include "lib/base/process.h"

/* A shell passes `<(command)` as such a name. Our own descriptors all close on exec. */
static void find_named(const char *word, const char *prefix, descriptor_list *named)
{
    while ((word = strstr(word, prefix))) {
        word += strlen(prefix);
        long fd = strtol(word, NULL, 10);
        if (fd > STDERR_FILENO && fd <= INT_MAX && fcntl((int)fd, F_GETFD) == 0)
            vector_push(named, (int)fd);
    }
}

static int close_inherited(char **argv, struct error *error)
{
    descriptor_list named = {0};
    for (char **word = argv; *word; word++) {
        find_named(*word, "/dev/fd/", &named);
        find_named(*word, "/proc/self/fd/", &named);
    }
    int result = close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    if (result < 0)
        result = fail_system(error, errno, "cannot close inherited descriptors");
    vector_foreach (fd, &named)
        fcntl(*fd, F_SETFD, 0);
    free(named.items);
    return result;
}

static bool core_dumps_leave(void)
{
    struct rlimit size;
    if (getrlimit(RLIMIT_CORE, &size) == 0 && size.rlim_cur == 1 && size.rlim_max == 1)
        return false;
    AUTO_BUFFER struct buffer pattern = {0};
    return read_regular_file("/proc/sys/kernel/core_pattern", PATH_MAX, &pattern) < 0 || !pattern.data ||
           pattern.data[0] == '|';
}

static int confine_self(const struct launch_spec *spec, bool inside, struct error *error)
{
    /* The supervisor knows root by its uid, and takes anybody else only once they can gain no privilege. */
    bool root = geteuid() == 0;
    int result = root && !inside ? spec->enter(spec->context, error) : 0;
    if (result == 0)
        result = user_become(spec->user, error);
    if (result == 0 && !root)
        result = spec->enter(spec->context, error);
    if (result == 0 && core_dumps_leave())
        result =
            fail(error, EPERM, "cannot keep core dumps in the sandbox; raise the hard limit of ulimit -c");
    return result < 0 ? result : close_inherited(spec->argv, error);
}

static _Noreturn void execute(const struct launch_spec *spec)
{
    environ = spec->environment;
    execvp(spec->argv[0], spec->argv);
    int code = errno;
    if (code == ENOENT && !strchr(spec->argv[0], '/'))
        spec->complain("%s: command not found in %s", spec->argv[0], getenv("PATH") ?: "the default path");
    else
        spec->complain("cannot run %s: %s", spec->argv[0], strerror(code));
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* The command goes on in a new process, whose pid the wrapper learns through `successor`. */
static int join_namespaces(const struct launch_spec *spec, int successor, struct error *error)
{
    pid_t pid = namespace_join(spec->cgroup, error);
    if (pid > 0)
        _exit(write(successor, &pid, sizeof pid) < 0 ? EXIT_OWN_FAILURE : EXIT_SUCCESS);
    close(successor);
    return pid;
}

static _Noreturn void be_command(const struct launch_spec *spec, bool inside, int successor,
                                 const sigset_t *mask)
{
    struct error error;
    /* From another pid namespace, any parent is zero. There the event writer alone sees to a wrapper's death.
     */
    pid_t wrapper = spec->namespaces ? 0 : getppid();
    if (spec->ignore_children)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, mask, NULL);
    int result = confine_self(spec, inside, &error);
    if (spec->output != STDOUT_FILENO)
        dup2(spec->output, STDOUT_FILENO);
    if (result == 0 && spec->namespaces)
        result = join_namespaces(spec, successor, &error);
    if (result < 0) {
        spec->complain("%s", error.text);
        _exit(EXIT_OWN_FAILURE);
    }
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != wrapper)
        _exit(EXIT_OWN_FAILURE);
    execute(spec);
}

static void follow_successor(int channel, struct launch *launch)
{
    pid_t successor;
    if (read(channel, &successor, sizeof successor) != sizeof successor)
        return;
    waitpid(launch->pid, NULL, 0);
    launch->pid = successor;
}

int launch_start(const struct launch_spec *spec, struct launch *launch, struct error *error)
{
    int ends[2] = {-1, -1};
    if (spec->namespaces && pipe2(ends, O_CLOEXEC) < 0)
        return fail_system(error, errno, "cannot start the command");
    AUTO_CLOSE int channel = ends[0], successor = ends[1];
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &launch->mask);
    /* Here, since nothing inside may change it. */
    process_forbid_core_dumps(0);

    launch->pid = spec->confined ? cgroup_fork(spec->cgroup) : -1;
    bool inside = launch->pid >= 0;
    if (!inside)
        launch->pid = fork();
    if (launch->pid == 0)
        be_command(spec, inside, successor, &launch->mask);
    if (launch->pid > 0) {
        close_descriptor(&successor);
        if (spec->namespaces)
            follow_successor(channel, launch);
        return 0;
    }
    int result = fail_system(error, errno, "cannot start the command");
    sigprocmask(SIG_SETMASK, &launch->mask, NULL);
    return result;
}

static void take_default_action(int number)
{
    sigset_t one, before;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static bool stopped_itself(pid_t pid)
{
    AUTO_FREE char *pattern = format_text("/proc/%d/task/*/syscall", pid);
    glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    bool signalling = false;
    for (size_t i = 0; i < threads.gl_pathc && !signalling; i++) {
        AUTO_BUFFER struct buffer text = {0};
        long call =
            read_regular_file(threads.gl_pathv[i], PATH_MAX, &text) < 0 ? -1 : strtol(text.data, NULL, 10);
        signalling = call == SYS_kill || call == SYS_tkill || call == SYS_tgkill;
    }
    globfree(&threads);
    return signalling;
}

/* Whoever else sent SIGSTOP, as the walls do to hold a call, will continue the command and not the wrapper.
 */
static void mirror_stop(pid_t pid, int number)
{
    if (number != SIGSTOP || stopped_itself(pid))
        take_default_action(number);
}

/* The terminal signals the whole process group, but tells only a session's leader that it hung up. */
static bool reached_only_wrapper(const siginfo_t *info)
{
    if (info->si_code != SI_KERNEL || info->si_signo == SIGALRM)
        return true;
    return (info->si_signo == SIGHUP || info->si_signo == SIGCONT) && getsid(0) == getpid();
}

int launch_wait(const struct launch *launch)
{
    sigset_t all;
    sigfillset(&all);
    int status = 0;
    for (bool ended = false; !ended;) {
        siginfo_t info;
        if (sigwaitinfo(&all, &info) < 0)
            continue;
        if (info.si_signo != SIGCHLD && reached_only_wrapper(&info))
            kill(launch->pid, info.si_signo);
        if (info.si_signo != SIGCHLD || waitpid(launch->pid, &status, WNOHANG | WUNTRACED) <= 0)
            continue;
        ended = !WIFSTOPPED(status);
        if (!ended)
            mirror_stop(launch->pid, WSTOPSIG(status));
    }
    /* What is still pending was meant for the command. */
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
        ;
    sigprocmask(SIG_SETMASK, &launch->mask, NULL);
    return status;
}

int launch_imitate(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    prctl(PR_SET_DUMPABLE, 0);
    take_default_action(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}
