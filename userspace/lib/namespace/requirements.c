#include "lib/namespace/requirements.h"

int namespaces_fail(struct error *error, int code)
{
    if (code == ENOSPC)
        return fail(error, ENOSPC,
                    "this machine allows no more namespaces; raise the sysctl user.max_user_namespaces");
    return fail_system(error, code, "cannot create the sandbox's namespaces");
}

/* AppArmor lets the first namespace be made, and withholds the capability that the second takes. */
static int try_as(const struct user *user, struct error *error)
{
    TRY(user_become(user, error));
    return unshare(CLONE_NEWUSER) < 0 || unshare(CLONE_NEWPID) < 0 ? -errno : 0;
}

int namespaces_check_user(const struct user *user, struct error *error)
{
    if (user->uid == 0)
        return 0;
    pid_t child = fork();
    if (child == 0)
        _exit(-try_as(user, error));
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return namespaces_fail(error, errno);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    if (code == EPERM || code == EACCES)
        return fail(error, EPERM,
                    "this machine withholds user namespaces from ordinary users, and the namespace back end "
                    "would give you one; as root, turn on BPF-LSM ('agentguard doctor' says how), or accept "
                    "that with 'grant_user_namespaces: true' in /etc/agentguard/daemon.yaml");
    return code ? namespaces_fail(error, code) : 0;
}
