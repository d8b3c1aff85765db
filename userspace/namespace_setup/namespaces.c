#include "namespace_setup/namespaces.h"

#include <linux/securebits.h>

#include "lib/namespace/helper.h"
#include "namespace_setup/mount_tree.h"

/* The kernel takes a map in one write of less than a page. */
#define MAPPED_GROUPS_MAX 150

static pid_t clone_with(int flags)
{
    return (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
}

/*
 * It lets orphans go, and takes every process with it when it ends: with the system call server, with the
 * file server, or at a knock on the door. Having run no program in its namespace, it cannot be traced.
 */
static _Noreturn void be_first_process(const struct user *user, int steps, int server_life)
{
    char byte;
    close_all_but((int[]){steps, server_life, HELPER_LISTENER}, 3);
    if (read(steps, &byte, 1) != 1 || setresuid(user->uid, user->uid, user->uid) < 0 ||
        user_drop_capabilities() < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        _exit(EXIT_FAILURE);
    signal(SIGCHLD, SIG_IGN);
    struct pollfd ends[] = {{.fd = steps}, {.fd = server_life}, {.fd = HELPER_LISTENER, .events = POLLIN}};
    if (read(steps, &byte, 1) == 1)
        TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1));
    _exit(EXIT_SUCCESS);
}

/* A user namespace belongs to whoever is the effective user as it is made. */
static pid_t start_first_process(const struct user *user, int steps, int server_life)
{
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || seteuid(user->uid) < 0)
        return -errno;
    pid_t first = clone_with(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC);
    if (first == 0)
        be_first_process(user, steps, server_life);
    int code = errno;
    if (seteuid(0) < 0 || prctl(PR_SET_SECUREBITS, 0) < 0)
        abort();
    return first < 0 ? -code : first;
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

static bool map_ids(pid_t first, const struct user *user)
{
    AUTO_FREE char *uids = format_text("%u %u 1\n", user->uid, user->uid);
    AUTO_BUFFER struct buffer gids = {0};
    buffer_format(&gids, "\n%u %u 1\n", user->gid, user->gid);
    for (size_t i = 0; i < user->groups.count && i < MAPPED_GROUPS_MAX; i++) {
        AUTO_FREE char *line = format_text("\n%u %u 1\n", user->groups.items[i], user->groups.items[i]);
        if (!strstr(gids.data, line))
            buffer_add_text(&gids, line + 1);
    }
    return write_to(first, "setgroups", "deny") && write_to(first, "uid_map", uids) &&
           write_to(first, "gid_map", gids.data + 1);
}

/* In memory that the builder shares. It shares the descriptors too. */
struct building {
    struct namespaces namespaces;
    int result;
    struct error error;
};

/* A copy into a lesser user namespace locks each mount's place and flags, against that namespace's owner too.
 */
static int build(const struct user *user, int tree, struct namespaces *namespaces, struct error *error)
{
    TRY(tree_assemble(user, tree, error));
    namespaces->proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (namespaces->proc < 0 || setns(namespaces->join[JOIN_USERS], CLONE_NEWUSER) < 0 ||
        unshare(CLONE_NEWNS) < 0 ||
        (namespaces->join[JOIN_MOUNTS] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return fail_system(error, errno, "cannot create a mount namespace");
    return 0;
}

/* The builder is born in the pid namespace, since a /proc shows that of whoever mounts it. */
static int run_builder(const struct user *user, int tree, struct namespaces *namespaces, struct error *error)
{
    struct building *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    AUTO_CLOSE int own_pids = open_of(getpid(), "ns/pid", O_RDONLY);
    if (shared == MAP_FAILED || own_pids < 0 || setns(namespaces->join[JOIN_PIDS], CLONE_NEWPID) < 0)
        return fail_system(error, errno, "cannot enter the sandbox's pid namespace");
    shared->namespaces = *namespaces;
    shared->result = fail(&shared->error, EIO, "cannot build the sandbox's tree");
    pid_t builder = clone_with(CLONE_FILES);
    if (builder == 0) {
        shared->result = build(user, tree, &shared->namespaces, &shared->error);
        _exit(EXIT_SUCCESS);
    }
    if (builder < 0 || waitpid(builder, NULL, 0) < 0 || setns(own_pids, CLONE_NEWPID) < 0)
        shared->result = fail_system(&shared->error, errno, "cannot build the sandbox's tree");
    *namespaces = shared->namespaces;
    *error = shared->error;
    int result = shared->result;
    munmap(shared, sizeof *shared);
    return result;
}

static int fail_to_create(struct error *error, int code)
{
    if (code == ENOSPC)
        return fail(error, ENOSPC,
                    "this machine allows no more namespaces; raise the sysctl user.max_user_namespaces");
    return fail_system(error, code, "cannot create the sandbox's namespaces");
}

int namespaces_check_user(const struct user *user, struct error *error)
{
    if (user->uid == 0)
        return 0;
    pid_t child = fork();
    /* AppArmor lets the first namespace be made, and withholds the capability that the second takes. */
    if (child == 0)
        _exit(-user_become(user, error)
                  ?: unshare(CLONE_NEWUSER) < 0 || unshare(CLONE_NEWPID) < 0 ? errno
                                                                             : 0);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_to_create(error, errno);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    if (code == EPERM || code == EACCES)
        return fail(error, EPERM,
                    "this machine withholds user namespaces from ordinary users, and the namespace back end "
                    "would give "
                    "you one; as root, turn on BPF-LSM ('agentguard doctor' says how), or accept that with "
                    "'grant_user_namespaces: true' in /etc/agentguard/daemon.yaml");
    return code ? fail_to_create(error, code) : 0;
}

int namespaces_create(const struct user *user, int tree, struct namespaces *namespaces, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_system(error, errno, "cannot create a pipe");
    AUTO_CLOSE int waiting = ends[0], mapped = ends[1];
    pid_t first = start_first_process(user, waiting, namespaces->server_life);
    if (first < 0)
        return fail_to_create(error, -first);
    if (!map_ids(first, user) || (namespaces->join[JOIN_USERS] = open_of(first, "ns/user", O_RDONLY)) < 0 ||
        (namespaces->join[JOIN_PIDS] = open_of(first, "ns/pid", O_RDONLY)) < 0 ||
        (namespaces->join[JOIN_IPC] = open_of(first, "ns/ipc", O_RDONLY)) < 0 || write(mapped, "", 1) < 0) {
        int result = fail_system(error, errno, "cannot set up the sandbox's namespaces");
        kill(first, SIGKILL);
        return result;
    }
    namespaces->first = first;
    namespaces->steps = TAKE(mapped, -1);
    return run_builder(user, tree, namespaces, error);
}
