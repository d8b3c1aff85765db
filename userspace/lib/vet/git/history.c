#include "lib/vet/git/git.h"

/* Not the caller's PATH, which may lead into the workspace. */
#define GIT_SEARCH_PATH "/usr/bin:/usr/local/bin:/run/current-system/sw/bin"
#define OBJECT_NAME_MAX 80
#define GIT_SECONDS 5

/* A missing object must not be fetched: the agent chooses the remotes, and the request would name it. */
static char *const ENVIRONMENT[] = {
    "GIT_CONFIG_NOSYSTEM=1",
    "GIT_CONFIG_GLOBAL=/dev/null",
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
    return signal(SIGALRM, SIG_DFL) != SIG_ERR && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

/* True if git succeeds. `line` gets the first line of its output. */
static bool run_git(char *const arguments[], int folder, int input, char line[OBJECT_NAME_MAX])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    AUTO_CLOSE int output = ends[0];
    pid_t child = fork();
    if (child == 0) {
        if (limit_life() && fchdir(folder) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
            dup2(ends[1], STDOUT_FILENO) >= 0 && freopen("/dev/null", "w", stderr))
            execve(arguments[0], arguments, ENVIRONMENT);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0)
        return false;
    ssize_t length = read(output, line, OBJECT_NAME_MAX - 1);
    line[length > 0 ? length : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return true;
}

bool git_history_holds(int folder, int file)
{
    AUTO_FREE char *git = find_program("git", GIT_SEARCH_PATH, "/");
    char name[OBJECT_NAME_MAX];
    char type[OBJECT_NAME_MAX];
    return git &&
           run_git((char *[]){git, "hash-object", "--no-filters", "--stdin", NULL}, folder, file, name) &&
           run_git((char *[]){git, "cat-file", "-t", name, NULL}, folder, file, type) &&
           strcmp(type, "blob") == 0;
}
