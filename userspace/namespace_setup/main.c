/* agentguard-namespace-setup USER [grant] */
#include "lib/base/cgroup.h"
#include "lib/base/spawn.h"
#include "namespace_setup/setup.h"

#define DESCRIPTORS_WANTED (1 << 20)

static int host_mounts;
static pid_t set_up, file_server;

static void prepare_process(void)
{
    /* One process holds every file that the sandbox has open. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS_WANTED, DESCRIPTORS_WANTED}) < 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    close(HELPER_CGROUP);
    for (int fd = HELPER_LISTENER; fd < HELPER_CGROUP; fd++)
        fcntl(fd, F_SETFD, 0);
    require(place(memfd_create("shared", 0), HELPER_SHARED) &&
                ftruncate(HELPER_SHARED, sizeof *helper_shared) == 0,
            "cannot set up the helper");
    struct error error;
    int result = helper_open(&error);
    if (result < 0)
        give_up(result, &error);
    helper_shared->building = true;
    helper_shared->user = user.uid;
    helper_shared->syscall_server = set_up = getpid();
}

/* Entering a mount namespace leads to its own root, even from within. */
static void enter_callers_mounts(void)
{
    struct stat ours, theirs;
    struct statx before, after;
    host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    require(host_mounts >= 0 && fstat(host_mounts, &ours) == 0 &&
                fstat(HELPER_CALLERS_MOUNTS, &theirs) == 0 && read_status(AT_FDCWD, "/", &before) == 0 &&
                setns(HELPER_CALLERS_MOUNTS, CLONE_NEWNS) == 0 && read_status(AT_FDCWD, "/", &after) == 0,
            "cannot enter the caller's mount namespace");
    if (ours.st_ino == theirs.st_ino &&
        (before.stx_mnt_id != after.stx_mnt_id || before.stx_ino != after.stx_ino))
        give_up(-ENOTSUP, &(struct error){"the namespace back end cannot work in a chroot, where the "
                                          "kernel makes no user namespace; enter that root with "
                                          "pivot_root"});
    helper_shared->root_device = identity_of(&after).device;
}

/* As root, so that the user cannot trace it, and among the host's libraries. Returns only if it fails. */
static void execute_server(char *user_text, char *job)
{
    char *arguments[] = {(char *)PROGRAM_NAMES[PROGRAM_FILESERVER], user_text, job, NULL};
    if (setns(host_mounts, CLONE_NEWNS) == 0)
        fexecve(HELPER_SERVER_PROGRAM, arguments, (char *[]){NULL});
}

/* After a failure. Otherwise it would report that the system call server has died. */
static void kill_file_server(void)
{
    if (getpid() == set_up)
        kill(file_server, SIGKILL);
}

/* Puts one end at `number`, and returns the other. */
static int open_channel(int number)
{
    int ends[2];
    return socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 && place(ends[0], number) ? ends[1] : -1;
}

/* It keeps the listener, so that whoever ends the sandbox waits for its last write and its last report. */
static void start_file_server(char *user_text)
{
    privileged_start(open_channel(HELPER_TO_PRIVILEGED));
    require(place(open_channel(HELPER_INHERITED), HELPER_JOIN + JOIN_INHERITED) &&
                place(open_channel(HELPER_TO_SYSCALL_SERVER), HELPER_TO_FILE_SERVER) &&
                (file_server = fork()) >= 0,
            "cannot start the file server");
    if (file_server == 0) {
        close_range(HELPER_ANSWERS, HELPER_DEVICE - 1, 0);
        execute_server(user_text, HELPER_SERVE_FILES);
        _exit(EXIT_FAILURE);
    }
    atexit(kill_file_server);
    helper_shared->file_server = file_server;
    close_range(HELPER_DEVICE, HELPER_TREE - 1, 0);
}

int main(int argc, char **argv)
{
    program_begin(PROGRAM_NAMESPACE_SETUP, HELPER_DESCRIPTORS_END);
    if (argc < 2 || geteuid() != 0 || !user_from_json(json_loads(argv[1], 0, NULL), &user))
        return EINVAL;
    /* The supervisor waits for this process alone, so the helpers are nobody's to wait for. */
    pid_t child = cgroup_fork(HELPER_CGROUP);
    if (child != 0)
        return child < 0 ? -child : 0;

    prepare_process();
    enter_callers_mounts();
    struct error error;
    int result = argc == 3 && strcmp(argv[2], HELPER_GRANT) == 0 ? 0 : namespaces_check_user(&user, &error);
    if (result < 0)
        give_up(result, &error);
    tree_create();
    start_file_server(argv[1]);
    if (!namespaces_create())
        return EXIT_FAILURE;
    helper_shared->building = false;
    close(HELPER_TREE);

    /* The system call server makes the sandbox's unix sockets, which so know no abstract name of the host. */
    place(open("/proc/self/net/unix", O_RDONLY), HELPER_HOST_SOCKETS);
    require(unshare(CLONE_NEWNET) == 0, "cannot create a network namespace");
    execute_server(argv[1], HELPER_SERVE_CALLS);
    require(false, "cannot start the system call server");
}
