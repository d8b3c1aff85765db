#include "lib/namespace/helper.h"

#include "fileserver/calls/syscall_server.h"
#include "fileserver/calls/table.h"
#include "fileserver/fuse/server.h"
#include "fileserver/report.h"
#include "lib/base/cgroup.h"
#include "lib/base/fd_message.h"
#include "lib/base/user.h"
#include "lib/namespace/join_protocol.h"
#include "lib/namespace/live_policy.h"
#include "namespace_setup/mount_tree.h"
#include "namespace_setup/namespaces.h"
#include "namespace_setup/privileged.h"

#define DESCRIPTORS_WANTED (1 << 20)

struct helper_shared *helper_shared;
struct file_set *helper_claims;
static pid_t server;

static int become(const struct user *user, struct error *error)
{
    int result = user_become(user, error);
    if (result == 0 && prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_system(error, errno, "cannot shield the helper");
    return result;
}

/* Entering a mount namespace leads to its own root, even from within. */
static int enter_callers_mounts(struct error *error)
{
    AUTO_CLOSE int wanted = HELPER_MOUNT_NAMESPACE;
    struct stat ours, theirs;
    struct statx before, after;
    if (stat("/proc/self/ns/mnt", &ours) < 0 || fstat(wanted, &theirs) < 0 ||
        read_status(AT_FDCWD, "/", &before) < 0 || setns(wanted, CLONE_NEWNS) < 0 ||
        read_status(AT_FDCWD, "/", &after) < 0)
        return fail_system(error, errno, "cannot enter the caller's mount namespace");
    if (ours.st_ino == theirs.st_ino &&
        (before.stx_mnt_id != after.stx_mnt_id || before.stx_ino != after.stx_ino))
        return fail(error, ENOTSUP,
                    "the namespace back end cannot work in a chroot, where the kernel makes no user "
                    "namespace; enter that root with pivot_root");
    return 0;
}

static int prepare(struct error *error)
{
    /* One process holds every file that the sandbox has open. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS_WANTED, DESCRIPTORS_WANTED}) < 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    close_range(HELPER_LISTENER, ~0U, CLOSE_RANGE_CLOEXEC);
    TRY(enter_callers_mounts(error));

    struct statx root;
    helper_shared =
        mmap(NULL, sizeof *helper_shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    helper_claims = file_set_map(HELPER_CLAIMS);
    if (helper_shared == MAP_FAILED || !helper_claims || read_status(AT_FDCWD, "/", &root) < 0)
        return fail_system(error, errno, "cannot set up the helper");
    close(HELPER_CLAIMS);
    helper_shared->root_device = identity_of(&root).device;
    helper_shared->building = true;
    return rules_open(HELPER_RULES, error);
}

int helper_run_aside(void *(*work)(void *context), void *context)
{
    /* Signals are for the main thread, whose wait they end. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? -code : -pthread_detach(thread);
}

void helper_report_death(const char *process)
{
    report(&(struct finding){getpid(), KIND_SANDBOX, OP_FAIL, VERDICT_DENY, SEVERITY_CRITICAL, RULE_ISOLATION,
                             .target = process});
}

/* Each pair has the system call server's end first. */
struct plumbing {
    int inbox[2];
    int life[2]; /* it hangs up when the file server dies */
};

static _Noreturn void be_server(const struct user *user, struct server_spec *spec,
                                const struct plumbing *pipes)
{
    /* It keeps the door, so that whoever ends the sandbox waits for its last write and its last report. */
    const int unwanted[] = {pipes->inbox[0], pipes->life[0], HELPER_ANSWERS};
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        close(unwanted[i]);
    int ends[2];
    pid_t privileged = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (privileged == 0) {
        close_all_but((int[]){ends[1], spec->second_device, spec->tree}, 3);
        privileged_run(user, ends[1], spec->second_device, spec->tree);
    }
    struct error error;
    if (privileged > 0 && close(ends[1]) == 0 && become(user, &error) == 0) {
        spec->inbox = pipes->inbox[1];
        spec->privileged = ends[0];
        server_run(spec);
    }
    _exit(EXIT_FAILURE);
}

/* Returns the mount, which is not attached anywhere yet. */
static int start_server(const struct user *user, struct namespaces *namespaces, struct error *error)
{
    AUTO_CLOSE int device = -1;
    AUTO_CLOSE int tree = tree_create(user, &device, error);
    if (tree < 0)
        return tree;
    AUTO_CLOSE int second_device = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC);
    struct server_spec spec = {device, second_device, tree, .syscall_server = getpid()};
    struct plumbing pipes;
    if (ioctl(second_device, FUSE_DEV_IOC_CLONE, &device) < 0 || pipe2(pipes.life, O_CLOEXEC) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pipes.inbox) < 0 || (server = fork()) < 0)
        return fail_system(error, errno, "cannot start the file server");
    if (server == 0)
        be_server(user, &spec, &pipes);
    close(pipes.inbox[1]);
    close(pipes.life[1]);
    namespaces->join[JOIN_INBOX] = pipes.inbox[0];
    namespaces->server_life = pipes.life[0];
    return TAKE(tree, -1);
}

static int set_up(const struct user *user, bool granted, struct namespaces *namespaces, struct error *error)
{
    int result = prepare(error);
    if (result == 0 && !granted)
        result = namespaces_check_user(user, error);
    if (result < 0)
        return result;
    helper_shared->user = user->uid;
    AUTO_CLOSE int tree = start_server(user, namespaces, error);
    result = tree < 0 ? tree : namespaces_create(user, tree, namespaces, error);
    if (result < 0)
        return result;
    struct stat users;
    helper_shared->user_namespace = fstat(namespaces->join[JOIN_USERS], &users) == 0 ? users.st_ino : 0;
    helper_shared->building = false;
    sockets_open();
    /* The system call server makes the sandbox's unix sockets, and so they know none of the host's abstract
     * names. */
    if (unshare(CLONE_NEWNET) < 0)
        return fail_system(error, errno, "cannot create a network namespace");
    return become(user, error);
}

static bool is_in_our_cgroup(int connection)
{
    struct ucred peer;
    AUTO_FREE char *ours = NULL, *theirs = NULL;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           cgroup_of_process(0, &ours) == 0 && cgroup_of_process(peer.pid, &theirs) == 0 &&
           strcmp(ours, theirs) == 0;
}

/* Returns the listener of the command's seccomp filter. */
static int admit_command(const struct welcome *welcome, const struct namespaces *namespaces)
{
    AUTO_CLOSE int command = -1;
    do {
        close_descriptor(&command);
        command = accept4(HELPER_LISTENER, NULL, NULL, SOCK_CLOEXEC);
    } while (command >= 0 && welcome->result == 0 && !is_in_our_cgroup(command));
    int listener = -1;
    char byte;
    if (fd_message_send(command, welcome, sizeof *welcome, namespaces->join,
                        welcome->result < 0 ? 0 : JOIN_DESCRIPTORS) == 0)
        fd_message_receive(command, &byte, 1, &listener, 1);
    return listener;
}

/*
 * The first process is the last of its namespace to go, and by then each mapping has sent its pages. A thread
 * that was being traced is the system call server's to wait for too.
 */
static void wind_down(const struct namespaces *namespaces)
{
    close(namespaces->steps);
    int status = 0;
    for (pid_t ended = 0; ended >= 0 && ended != namespaces->first;)
        ended = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
    if (WIFSIGNALED(status))
        helper_report_death("the first process");
    if (poll(&(struct pollfd){.fd = namespaces->server_life}, 1, 0) > 0)
        helper_report_death("the file server");
    else if (kill(server, SIGTERM) == 0)
        TEMP_FAILURE_RETRY(waitpid(server, NULL, 0));
}

int helper_main(int argc, char **argv)
{
    json_auto_t *json = argc >= 2 ? json_loads(argv[1], 0, NULL) : NULL;
    CLEANUP(user_clear) struct user user = {0};
    if (!user_from_json(json, &user) || geteuid() != 0)
        return EXIT_FAILURE;
    struct namespaces namespaces = {0};
    struct welcome welcome = {0};
    welcome.result =
        set_up(&user, argc == 3 && strcmp(argv[2], HELPER_GRANT) == 0, &namespaces, &welcome.error);
    welcome.filter.mappings = files_header(rules_table())->unexpected == UNEXPECTED_DENY;
    int listener = admit_command(&welcome, &namespaces);
    if (listener < 0 || welcome.result < 0) {
        if (server > 0)
            kill(server, SIGKILL);
        return EXIT_FAILURE;
    }
    for (int which = 0; which < JOIN_DESCRIPTORS; which++)
        close(namespaces.join[which]);
    if (write(namespaces.steps, "", 1) == 1)
        syscall_server_run(listener, namespaces.proc);
    wind_down(&namespaces);
    return EXIT_SUCCESS;
}
