/*
 * The sandbox's namespaces. The user owns the user namespace, which is what lets an unprivileged command
 * enter the others. Only the user's own ids are mapped.
 */
#include <linux/securebits.h>

#include "namespace_setup/setup.h"

/* The kernel takes a map in one write of less than a page. */
#define MAPPED_GROUPS_MAX 150

static pid_t clone_with(int flags)
{
    return (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
}

/*
 * It lets orphans go, and takes every process with it when it ends: with either server, or at a second
 * connection to the listener. Having run no program in its namespace, it cannot be traced. `steps` brings one
 * byte when its ids are mapped, and one when the command has joined.
 */
static _Noreturn void be_first_process(int steps)
{
    char byte;
    close_all_but((int[]){steps, HELPER_TO_FILE_SERVER, HELPER_LISTENER}, 3);
    if (read(steps, &byte, 1) != 1 || setresuid(user.uid, user.uid, user.uid) < 0 ||
        user_drop_capabilities() < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        _exit(EXIT_FAILURE);
    signal(SIGCHLD, SIG_IGN);
    struct pollfd ends[] = {{.fd = steps}, {.fd = HELPER_TO_FILE_SERVER}, {HELPER_LISTENER, POLLIN, 0}};
    if (read(steps, &byte, 1) == 1)
        TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1));
    _exit(EXIT_SUCCESS);
}

/* A user namespace belongs to whoever is the effective user as it is made. */
static pid_t start_first_process(void)
{
    int steps[2];
    require(pipe(steps) == 0 && place(steps[1], HELPER_TO_FIRST_PROCESS), "cannot create a pipe");
    bool as_user = prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 && seteuid(user.uid) == 0;
    pid_t first = as_user ? clone_with(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC) : -1;
    if (first == 0)
        be_first_process(steps[0]);
    struct error error;
    if (first < 0)
        give_up(namespaces_fail(&error, errno), &error);
    if (seteuid(0) < 0 || prctl(PR_SET_SECUREBITS, 0) < 0)
        abort();
    close(steps[0]);
    return first;
}

static int open_of(pid_t pid, const char *file, int flags)
{
    AUTO_FREE char *path = format_text("/proc/%d/%s", pid, file);
    return open(path, flags | O_CLOEXEC);
}

static bool write_to(pid_t pid, const char *file, const char *text)
{
    AUTO_CLOSE int fd = open_of(pid, file, O_WRONLY);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static bool map_ids(pid_t first)
{
    AUTO_FREE char *uids = format_text("%u %u 1\n", user.uid, user.uid);
    AUTO_BUFFER struct buffer gids = {0};
    buffer_format(&gids, "\n%u %u 1\n", user.gid, user.gid);
    for (size_t i = 0; i < user.groups.count && i < MAPPED_GROUPS_MAX; i++) {
        AUTO_FREE char *line = format_text("\n%u %u 1\n", user.groups.items[i], user.groups.items[i]);
        if (!strstr(gids.data, line))
            buffer_add_text(&gids, line + 1);
    }
    return write_to(first, "setgroups", "deny") && write_to(first, "uid_map", uids) &&
           write_to(first, "gid_map", gids.data + 1);
}

/* A copy into a lesser user namespace locks each mount's place and flags, against its owner too. */
static _Noreturn void be_builder(void)
{
    tree_assemble();
    require(place(open("/proc", O_RDONLY | O_DIRECTORY), HELPER_PROC) &&
                setns(HELPER_JOIN + JOIN_USERS, CLONE_NEWUSER) == 0 && unshare(CLONE_NEWNS) == 0 &&
                place(open("/proc/self/ns/mnt", O_RDONLY), HELPER_JOIN + JOIN_MOUNTS),
            "cannot create a mount namespace");
    _exit(EXIT_SUCCESS);
}

bool namespaces_create(void)
{
    pid_t first = start_first_process();
    struct stat users;
    require(map_ids(first) && place(open_of(first, "ns/user", O_RDONLY), HELPER_JOIN + JOIN_USERS) &&
                place(open_of(first, "ns/pid", O_RDONLY), HELPER_JOIN + JOIN_PIDS) &&
                place(open_of(first, "ns/ipc", O_RDONLY), HELPER_JOIN + JOIN_IPC) &&
                fstat(HELPER_JOIN + JOIN_USERS, &users) == 0 && write(HELPER_TO_FIRST_PROCESS, "", 1) == 1,
            "cannot set up the sandbox's namespaces");
    helper_shared->first_process = first;
    helper_shared->user_namespace = users.st_ino;

    /* The builder is born in the pid namespace, since a /proc shows that of whoever mounts it. */
    AUTO_CLOSE int own_pids = open_of(getpid(), "ns/pid", O_RDONLY);
    require(own_pids >= 0 && setns(HELPER_JOIN + JOIN_PIDS, CLONE_NEWPID) == 0,
            "cannot enter the sandbox's pid namespace");
    pid_t builder = clone_with(CLONE_FILES);
    if (builder == 0)
        be_builder();
    int status = 0;
    if (builder > 0)
        errno = EIO; /* in case it is killed */
    require(builder > 0 && waitpid(builder, &status, 0) > 0 && WIFEXITED(status) &&
                setns(own_pids, CLONE_NEWPID) == 0,
            "cannot build the sandbox's tree");
    return status == 0;
}
