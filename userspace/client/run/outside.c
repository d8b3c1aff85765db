/* Helpers that run the user's own programs for a sandbox, outside it and as the user. */
#include "client/run/run.h"
#include "lib/vet/reach.h"

#define HELPERS_MAX 32

/* A list, because so many variables make a program load code, and any of them might name the workspace. */
static const char PASSED_VARIABLES[] =
    "@(HOME|USER|LOGNAME|LANG|LANGUAGE|LC_*|TZ|TERM|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|"
    "DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|XDG_CONFIG_HOME|XDG_DATA_HOME|GNUPGHOME|PASSWORD_STORE_DIR|"
    "OP_*|BW_SESSION|VAULT_*|AWS_PROFILE|AWS_REGION|HTTPS_PROXY|https_proxy|NO_PROXY|no_proxy)";

static bool may_pass(const struct compiled_policy *compiled, const char *variable)
{
    char *value = copy_text(variable);
    const char *name = strsep(&value, "=");
    return value && fnmatch(PASSED_VARIABLES, name, FNM_EXTMATCH) == 0 &&
           (value[0] != '/' || !sandbox_can_change(compiled, value));
}

pid_t outside_fork(struct run *run)
{
    while (run->helpers && waitpid(-1, NULL, WNOHANG) > 0)
        run->helpers--;
    pid_t child = run->helpers < HELPERS_MAX ? fork() : -1;
    run->helpers += child > 0;
    return child;
}

int outside_prepare(const struct run *run, struct compiled_policy *compiled, struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int null = open("/dev/null", O_RDWR);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        close_range(STDERR_FILENO + 1, ~0U, 0) < 0 || chdir("/") < 0)
        return fail(error, EIO, "cannot start a helper");
    TRY(client_policy(run->id, compiled, error));
    clearenv();
    vector_foreach (variable, &run->options->request.environment)
        if (may_pass(compiled, *variable))
            putenv(*variable);
    setenv("PATH", safe_search_path(compiled, request_variable(&run->options->request, "PATH")), true);
    /* sudo drops this, and with it the way to the user's desktop and keyring. */
    const char *runtime = format_text("/run/user/%u", getuid());
    if (access(runtime, W_OK) == 0)
        setenv("XDG_RUNTIME_DIR", runtime, false);
    return 0;
}
