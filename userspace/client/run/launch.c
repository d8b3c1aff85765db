/* Starts the command, and stands in for it towards the shell until it ends. */
#include "client/run/join.h"
#include "client/run/run.h"
#include "client/terminal/keys.h"
#include "client/terminal/relay.h"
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

descriptor_list launch_descriptors(char **argv)
{
    descriptor_list named = {0};
    for (int fd = 0; fd < STANDARD_STREAMS; fd++)
        if (fcntl(fd, F_GETFD) == 0)
            vector_push(&named, fd);
    for (char **word = argv; *word; word++) {
        find_named(*word, "/dev/fd/", &named);
        find_named(*word, "/proc/self/fd/", &named);
    }
    return named;
}

static int close_inherited(char **argv, struct error *error)
{
    AUTO_VECTOR descriptor_list named = launch_descriptors(argv);
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return fail_system(error, errno, "cannot close inherited descriptors");
    vector_foreach (fd, &named)
        fcntl(*fd, F_SETFD, 0);
    return 0;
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

/* Has the supervisor move this process, where it could not be born inside. */
static int enter(const struct run *run, struct error *error)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    return client_ask(run->socket, client_request("enter", run->id), &reply, error);
}

/* With namespaces the command goes on in a new process, whose pid the wrapper learns through `successor`. */
static int confine_self(const struct run *run, bool inside, int successor, struct error *error)
{
    /* The supervisor knows root by its uid, and takes anybody else only once they can gain no privilege. */
    bool root = geteuid() == 0;
    if (root && !inside)
        TRY(enter(run, error));
    TRY(user_become(&run->user, error));
    if (!root)
        TRY(enter(run, error));
    if (core_dumps_leave())
        return fail(error, EPERM, "cannot keep core dumps in the sandbox; raise the hard limit of ulimit -c");
    TRY(close_inherited(run->argv, error));
    if (run->output_to_errors)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    pid_t pid = run->namespaces ? namespace_join(run->cgroup, error) : 0;
    if (pid > 0)
        _exit(write(successor, &pid, sizeof pid) < 0 ? EXIT_OWN_FAILURE : EXIT_SUCCESS);
    close_descriptor(&successor);
    return pid;
}

int launch_execute(char **argv)
{
    execvp(argv[0], argv);
    int code = errno;
    if (code == ENOENT && !strchr(argv[0], '/'))
        complain("%s: command not found in %s", argv[0], getenv("PATH") ?: "the default path");
    else
        complain("cannot run %s: %s", argv[0], strerror(code));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

/* Returns only if it fails, with the exit status. */
static int be_command(const struct run *run, bool inside, int successor, struct error *error)
{
    /* In another pid namespace any parent is zero. There the event writer alone sees to a wrapper's death. */
    pid_t wrapper = run->namespaces ? 0 : getppid();
    if (run->terminal && session_enter_foreground(run->terminal, error) < 0)
        return complain_of(error, EXIT_OWN_FAILURE);
    if (run->ignored_sigchld)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &run->signal_mask, NULL);
    if (confine_self(run, inside, successor, error) < 0)
        return complain_of(error, EXIT_OWN_FAILURE);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != wrapper)
        return EXIT_OWN_FAILURE;

    environ = run->environment.kept.items;
    return launch_execute(run->argv);
}

static int start_command(struct run *run, struct error *error)
{
    int ends[2] = {-1, -1};
    if (run->namespaces && pipe2(ends, O_CLOEXEC) < 0)
        return fail_system(error, errno, "cannot start the command");
    AUTO_CLOSE int channel = ends[0], successor = ends[1];
    /* Here, since nothing inside may change it. */
    process_forbid_core_dumps(0);

    /* If the walls stand already, the child may be born inside. */
    run->command = json_get_flag(run->started.json, "confined") ? cgroup_fork(run->cgroup) : -1;
    bool inside = run->command >= 0;
    if (!inside && (run->command = fork()) < 0)
        return fail_system(error, errno, "cannot start the command");
    if (run->command == 0)
        _exit(be_command(run, inside, successor, error));
    close_descriptor(&successor);
    pid_t next;
    if (run->namespaces && read(channel, &next, sizeof next) == sizeof next)
        child_status(TAKE(run->command, next));
    return 0;
}

static bool stopped_itself(pid_t pid)
{
    AUTO_FREE char *pattern = format_text("/proc/%d/task/*/syscall", pid);
    CLEANUP(globfree) glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        AUTO_BUFFER struct buffer text = {0};
        long call =
            read_regular_file(threads.gl_pathv[i], PATH_MAX, &text) < 0 ? -1 : strtol(text.data, NULL, 10);
        if (call == SYS_kill || call == SYS_tkill || call == SYS_tgkill)
            return true;
    }
    return false;
}

/* The terminal signals the whole process group, but tells only a session's leader that it hung up. */
static bool reached_only_wrapper(const siginfo_t *info)
{
    if (info->si_code != SI_KERNEL || info->si_signo == SIGALRM)
        return true;
    return (info->si_signo == SIGHUP || info->si_signo == SIGCONT) && getsid(0) == getpid();
}

static int wait_for_command(const struct run *run)
{
    sigset_t all;
    sigfillset(&all);
    for (int status;;) {
        siginfo_t info;
        if (sigwaitinfo(&all, &info) < 0)
            continue;
        if (info.si_signo != SIGCHLD && reached_only_wrapper(&info))
            run->terminal ? session_signal(run, info.si_signo) : (void)kill(run->command, info.si_signo);
        if (info.si_signo != SIGCHLD || waitpid(run->command, &status, WNOHANG | WUNTRACED) <= 0)
            continue;
        if (!WIFSTOPPED(status))
            return status;
        /* Whoever else sent SIGSTOP, as the walls do to hold a call, will continue only the command. */
        if (WSTOPSIG(status) == SIGSTOP && !stopped_itself(run->command))
            continue;
        if (run->terminal)
            session_stop(run->terminal, WSTOPSIG(status));
        else
            process_take_default_action(getpid(), WSTOPSIG(status));
    }
}

static int be_session_leader(struct run *run, pid_t wrapper, struct error *error)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != wrapper)
        return EXIT_OWN_FAILURE;
    AUTO_VECTOR descriptor_list inherited = launch_descriptors(run->argv);
    if (session_begin(run, &inherited, error) < 0 || start_command(run, error) < 0)
        return complain_of(error, EXIT_OWN_FAILURE);
    return launch_exit_like(wait_for_command(run));
}

static int start_session(struct run *run, struct error *error)
{
    pid_t wrapper = getpid();
    terminal_pass_typed_lines(run->terminal);
    terminal_take(run->terminal);
    if ((run->command = fork()) == 0)
        _exit(be_session_leader(run, wrapper, error));
    if (run->command > 0)
        return 0;
    int result = fail_system(error, errno, "cannot start the command");
    terminal_release(run->terminal);
    return result;
}

int launch_start(struct run *run, struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &run->signal_mask);
    int result = (run->terminal ? start_session : start_command)(run, error);
    if (result < 0)
        sigprocmask(SIG_SETMASK, &run->signal_mask, NULL);
    return result;
}

static int relay(const struct run *run)
{
    AUTO_FREE char *title = format_text("agentguard: %s is waiting (%s)",
                                        json_get_text(run->started.json, "name"), run->panel_key);
    return relay_run(&(struct relay_spec){run->terminal, run->command, run->panel,
                                          CONTROL_KEY(run->panel_key[strlen(run->panel_key) - 1]), title,
                                          run->options->quiet});
}

int launch_wait(const struct run *run)
{
    int status = (run->terminal ? relay : wait_for_command)(run);
    /* What is still pending was meant for the command. */
    sigset_t all;
    sigfillset(&all);
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
        ;
    sigprocmask(SIG_SETMASK, &run->signal_mask, NULL);
    return status;
}

int launch_exit_like(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    prctl(PR_SET_DUMPABLE, 0);
    process_take_default_action(getpid(), WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}
