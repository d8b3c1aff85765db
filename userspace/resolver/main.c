/* All that the resolver does as root: it enters the sandbox's namespaces, and gives up its ids. */
#include "lib/base/spawn.h"
#include "lib/base/user.h"
#include "resolver/resolver.h"

/* What the supervisor left out is /dev/null. */
static bool is_given(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && !S_ISCHR(status.st_mode);
}

static int enter(int namespace, int kind, struct error *error)
{
    if (is_given(namespace) && setns(namespace, kind) < 0)
        return fail_system(error, errno, "the resolver cannot enter the sandbox's namespaces");
    close(namespace);
    return 0;
}

static int run(struct error *error)
{
    if (!is_given(RESOLVER_CHANNEL))
        return fail(error, EINVAL, "the resolver is not for use by hand: the supervisor starts it");
    TRY(enter(RESOLVER_NET_NAMESPACE, CLONE_NEWNET, error));
    TRY(enter(RESOLVER_MOUNT_NAMESPACE, CLONE_NEWNS, error));
    TRY(user_become(&(struct user){.uid = NOBODY, .gid = NOBODY}, error));
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || chdir("/") < 0)
        return fail_system(error, errno, "cannot shield the resolver");
    return resolver_serve(error);
}

int main(void)
{
    struct error error;
    program_begin(PROGRAM_RESOLVER, RESOLVER_DESCRIPTORS);
    run(&error);
    fprintf(stderr, "agentguard: %s\n", error.text);
    return EXIT_FAILURE;
}
