/*
 * agentguard-fileserver USER files|calls
 *
 * The set-up executes it as root, once for each server. Only `become_user` runs with root's rights.
 */
#include "fileserver/calls/syscall_server.h"
#include "fileserver/fuse/server.h"
#include "lib/base/spawn.h"
#include "lib/base/user.h"
#include "lib/namespace/helper.h"

/* A change of ids resets the dumpable flag. Uid 0 changes none, and so needs it cleared beforehand. */
static int become_user(const char *text, struct error *error)
{
    json_auto_t *json = json_loads(text, 0, NULL);
    CLEANUP(user_clear) struct user user = {0};
    if (!user_from_json(json, &user))
        return fail(error, EINVAL, "the helper was given no user");
    if (setns(HELPER_CALLERS_MOUNTS, CLONE_NEWNS) < 0 || close(HELPER_CALLERS_MOUNTS) < 0)
        return fail_system(error, errno, "cannot enter the caller's mount namespace");
    prctl(PR_SET_DUMPABLE, 0);
    TRY(user_become(&user, error));
    return prctl(PR_SET_DUMPABLE, 0) < 0 ? fail_system(error, errno, "cannot shield the helper") : 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    program_begin(PROGRAM_FILESERVER, HELPER_SERVER_PROGRAM);
    struct error error;
    int result = become_user(argv[1], &error) ?: helper_open(&error);
    bool serves_files = strcmp(argv[2], HELPER_SERVE_FILES) == 0;
    if (result == 0)
        return serves_files ? file_server_run() : syscall_server_run();
    if (!serves_files)
        helper_refuse_command(result, &error);
    return EXIT_FAILURE;
}
