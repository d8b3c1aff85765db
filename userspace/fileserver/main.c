/*
 * agentguard-fileserver USER files|calls
 *
 * The set-up executes it as root, once for each server. Only `helper_become` runs with root's rights.
 */
#include "fileserver/calls/syscall_server.h"
#include "fileserver/fuse/server.h"
#include "lib/base/spawn.h"
#include "lib/base/user.h"
#include "lib/namespace/helper.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    program_begin(PROGRAM_FILESERVER, HELPER_SERVER_PROGRAM);
    struct error error;
    int result = helper_become(argv[1], HELPER_CALLERS_MOUNTS, &error) ?: helper_open(&error);
    bool serves_files = strcmp(argv[2], HELPER_SERVE_FILES) == 0;
    if (result == 0)
        return serves_files ? file_server_run() : syscall_server_run();
    if (!serves_files)
        helper_refuse_command(result, &error);
    return EXIT_FAILURE;
}
