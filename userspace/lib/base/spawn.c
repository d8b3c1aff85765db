#include "lib/base/spawn.h"

#include <spawn.h>

const char *const PROGRAM_NAMES[PROGRAM_COUNT] = {
    [PROGRAM_DAEMON] = "agentguard-daemon",         [PROGRAM_WORKER] = "agentguard-worker",
    [PROGRAM_RESOLVER] = "agentguard-resolver",     [PROGRAM_NAMESPACE_SETUP] = "agentguard-namespace-setup",
    [PROGRAM_FILESERVER] = "agentguard-fileserver",
};

int program_open(enum program program, struct error *error)
{
    static int opened[PROGRAM_COUNT];
    if (opened[program] > 0)
        return opened[program];
    AUTO_FREE char *self = read_link(AT_FDCWD, "/proc/self/exe");
    AUTO_FREE char *folder = path_folder(self ?: "/proc/self/exe");
    AUTO_FREE char *path = path_from(folder, PROGRAM_NAMES[program]);
    opened[program] = open(path, O_PATH | O_CLOEXEC);
    return opened[program] < 0 ? fail_system(error, errno, "agentguard is not installed whole: %s", path)
                               : opened[program];
}

pid_t program_spawn(enum program program, const char *const arguments[], const int descriptors[], int count,
                    struct error *error)
{
    int file = program_open(program, error);
    TRY(file);
    VECTOR(const char *) argv = {0};
    vector_push(&argv, PROGRAM_NAMES[program]);
    do
        vector_push(&argv, *arguments);
    while (*arguments++);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* By way of higher numbers, so that none is overwritten before it is placed. */
    int spare = MAX(file, count) + 1;
    for (int fd = 0; fd < count; fd++)
        spare = MAX(spare, descriptors[fd] + 1);
    int code = posix_spawn_file_actions_adddup2(&actions, file, spare + count);
    for (int fd = 0; fd < count && !code; fd++)
        code = descriptors[fd] < 0
                   ? posix_spawn_file_actions_addopen(&actions, spare + fd, "/dev/null", O_RDWR, 0)
                   : posix_spawn_file_actions_adddup2(&actions, descriptors[fd], spare + fd);
    for (int fd = 0; fd <= count && !code; fd++)
        code = posix_spawn_file_actions_adddup2(&actions, spare + fd, fd);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    AUTO_FREE char *debug = getenv(DEBUG_VARIABLE) ? copy_text(DEBUG_VARIABLE "=1") : NULL;
    pid_t pid;
    code = code ?: posix_spawn_file_actions_addclosefrom_np(&actions, count + 1)
        ?: posix_spawn(&pid, DESCRIPTOR_PATH(count), &actions, &attributes, (char **)argv.items, (char *[]){debug, NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(argv.items);
    return code ? fail_system(error, code, "cannot start %s", PROGRAM_NAMES[program]) : pid;
}

void program_begin(enum program program, int descriptor_count)
{
    /* The kernel named it after the descriptor from which it was executed. */
    prctl(PR_SET_NAME, PROGRAM_NAMES[program]);
    close(descriptor_count);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
}
