#include "daemon/walls/namespace/helper_control.h"

#include "lib/base/cgroup.h"
#include "lib/namespace/helper.h"
#include "lib/namespace/join_protocol.h"
#include "lib/namespace/live_policy.h"

/* Only root can enter it. A helper reaches its own folder by descriptor. */
#define HELPERS_DIRECTORY "/run/agentguard/helpers"
#define ANSWERS_FILE "answers"

static char *path_in(uint64_t sandbox, const char *file)
{
    return format_text(HELPERS_DIRECTORY "/%" PRIu64 "/%s", sandbox, file);
}

static int open_folder(uint64_t sandbox)
{
    AUTO_FREE char *folder = path_in(sandbox, "");
    mkdir(HELPERS_DIRECTORY, 0700);
    if (mkdir(folder, 0700) == 0)
        chmod(folder, 0711);
    return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int helper_publish(uint64_t sandbox, const struct compiled_policy *compiled, uint32_t generation,
                   struct error *error)
{
    AUTO_CLOSE int folder = open_folder(sandbox);
    int result = folder < 0 ? -errno : rules_publish(folder, compiled, generation);
    return result < 0 ? fail_system(error, result, "cannot write the policy to " HELPERS_DIRECTORY) : 0;
}

static int open_listener(uint64_t sandbox, uid_t user)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, HELPER_SOCKET_FORMAT, sandbox);
    AUTO_CLOSE int join = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (join < 0 || bind(join, (struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(address.sun_path, 0600) < 0 || chown(address.sun_path, user, -1) < 0 ||
        listen(join, SOMAXCONN) < 0)
        return -1;
    return TAKE(join, -1);
}

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, HELPER_DESCRIPTORS_END);
}

/* A fresh program, so that nothing of the supervisor's memory lies in a process that serves an agent. */
static _Noreturn void be_helper(int fds[HELPER_DESCRIPTORS_END], char *user, char *grant)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    for (int fd = 0; fd < HELPER_DESCRIPTORS_END; fd++)
        fds[fd] = duplicate(fds[fd]);
    for (int fd = 0; fd < HELPER_DESCRIPTORS_END; fd++)
        if (dup2(fds[fd], fd) < 0)
            _exit(EXIT_FAILURE);
    close_range(HELPER_DESCRIPTORS_END, ~0U, 0);
    execve("/proc/self/exe", (char *[]){"agentguard", HELPER_COMMAND, user, grant, NULL}, (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

/* By way of a child that ends at once, so that the helper is nobody's to wait for. */
static int spawn(const struct helper_spec *spec, int fds[HELPER_DESCRIPTORS_END])
{
    json_auto_t *json = user_to_json(spec->user);
    AUTO_FREE char *user = json_dumps(json, JSON_COMPACT);
    pid_t child = fork();
    if (child == 0) {
        pid_t helper = cgroup_fork(spec->cgroup);
        if (helper == 0)
            be_helper(fds, user, spec->grants_user_namespace ? HELPER_GRANT : NULL);
        _exit(helper < 0 ? errno : 0);
    }
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return -errno;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

int helper_start(uint64_t sandbox, const struct helper_spec *spec, struct error *error)
{
    AUTO_FREE char *answers = path_in(sandbox, ANSWERS_FILE);
    AUTO_FREE char *draft = path_in(sandbox, ANSWERS_FILE ".next");
    if (mkfifo(draft, 0600) < 0)
        return fail_system(error, errno, "cannot create %s", draft);
    int fds[HELPER_DESCRIPTORS_END] = {
        [HELPER_LISTENER] = open_listener(sandbox, spec->user->uid),
        [HELPER_RULES] = open_folder(sandbox),
        [HELPER_CLAIMS] = duplicate(spec->claims),
        [HELPER_REPORTS] = duplicate(spec->reports),
        [HELPER_ANSWERS] = open(draft, O_RDWR | O_CLOEXEC),
        [HELPER_MOUNT_NAMESPACE] = spec->mount_namespace < 0 ? open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)
                                                             : duplicate(spec->mount_namespace),
    };
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fds[fd] = open("/dev/null", O_RDWR | O_CLOEXEC);
    int result = 0;
    for (int fd = 0; fd < HELPER_DESCRIPTORS_END; fd++)
        result = fds[fd] < 0 ? -errno : result;
    if (result == 0)
        result = rename(draft, answers) < 0 ? -errno : spawn(spec, fds);
    for (int fd = 0; fd < HELPER_DESCRIPTORS_END; fd++)
        close_descriptor(&fds[fd]);
    return result < 0 ? fail_system(error, result, "cannot start the sandbox's helper") : 0;
}

void helper_answer(uint64_t sandbox, uint64_t ticket, bool allow)
{
    AUTO_FREE char *path = path_in(sandbox, ANSWERS_FILE);
    /* As a reader too, so that a helper that is gone raises no signal. Its call is gone with it. */
    AUTO_CLOSE int answers = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    (void)!write(answers, &(struct held_answer){ticket, allow}, sizeof(struct held_answer));
}

void helper_remove(uint64_t sandbox)
{
    AUTO_FREE char *join = format_text(HELPER_SOCKET_FORMAT, sandbox);
    AUTO_FREE char *folder = path_in(sandbox, "");
    unlink(join);
    remove_tree(folder);
}

/* Other supervisors keep their helpers here too. One that lives has its answers open. */
void helper_sweep(void)
{
    glob_t found = {0};
    glob(HELPERS_DIRECTORY "/*/" ANSWERS_FILE, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_CLOSE int answers = open(found.gl_pathv[i], O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (answers < 0 && errno == ENXIO)
            helper_remove(strtoull(found.gl_pathv[i] + sizeof HELPERS_DIRECTORY, NULL, 10));
    }
    globfree(&found);
}
