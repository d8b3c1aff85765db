#include "lib/vet/git/program.h"

/* Not the caller's PATH, which may lead into the workspace. */
#define GIT_SEARCH_PATH "/usr/bin:/usr/local/bin:/run/current-system/sw/bin"
#define GIT_SECONDS 5
#define OUTPUT_BYTES_MAX (64 << 20)

/* A missing object must not be fetched: the agent chooses the remotes, and the request would name it. */
static char *const ENVIRONMENT[] = {
    "GIT_CONFIG_NOSYSTEM=1",
    "GIT_CONFIG_GLOBAL=/dev/null",
    /* Whatever reads the index would run this program, and a sandbox may have chosen or written it. */
    "GIT_CONFIG_PARAMETERS='core.fsmonitor='",
    "GIT_NO_LAZY_FETCH=1",
    "GIT_ALLOW_PROTOCOL=",
    "GIT_NO_REPLACE_OBJECTS=1",
    ("PATH=" GIT_SEARCH_PATH),
    NULL,
};

/* The agent can make git wait for ever, on a FIFO in its repository. The alarm outlasts the exec. */
static bool limit_life(void)
{
    sigset_t none;
    sigemptyset(&none);
    alarm(GIT_SECONDS);
    /* The saver runs in real time. */
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    return signal(SIGALRM, SIG_DFL) != SIG_ERR && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

int git_start(struct git_process *git, int folder, int input, const char *const arguments[])
{
    AUTO_FREE char *program = find_program("git", GIT_SEARCH_PATH, "/");
    AUTO_VECTOR VECTOR(const char *) words = {0};
    vector_push(&words, program);
    do
        vector_push(&words, *arguments);
    while (*arguments++);
    int ends[2];
    if (!program || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return program ? -errno : -ENOENT;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t child = fork();
    if (child == 0) {
        if (limit_life() && fchdir(folder) == 0 && dup2(input < 0 ? theirs : input, STDIN_FILENO) >= 0 &&
            dup2(theirs, STDOUT_FILENO) >= 0 && dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0 &&
            close_range(STDERR_FILENO + 1, ~0U, 0) == 0)
            execve(program, (char *const *)words.items, ENVIRONMENT);
        _exit(EXIT_FAILURE);
    }
    if (child < 0)
        return -errno;
    *git = (struct git_process){child, TAKE(ours, -1)};
    return 0;
}

static bool succeeds(struct git_process *git)
{
    int status;
    close_descriptor(&git->channel);
    pid_t child = TAKE(git->pid, 0);
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

void git_stop(struct git_process *git)
{
    if (git->pid && kill(git->pid, SIGKILL) == 0)
        succeeds(git);
}

bool git_run(int folder, int input, const char *const arguments[], struct buffer *output)
{
    struct git_process git = {0};
    buffer_cut(output, 0);
    if (git_start(&git, folder, input, arguments) < 0)
        return false;
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(git.channel, buffer_room(output, BUFSIZ), BUFSIZ))) > 0 &&
           output->length < OUTPUT_BYTES_MAX)
        buffer_cut(output, output->length + got);
    buffer_cut(output, output->length);
    return succeeds(&git) && got == 0;
}
