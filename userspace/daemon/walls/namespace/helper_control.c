#include "daemon/walls/namespace/helper_control.h"

#include "lib/base/spawn.h"
#include "lib/namespace/helper.h"
#include "lib/namespace/live_policy.h"

/* Only root can enter it. A helper reaches its own folder by descriptor. */
#define HELPERS_DIRECTORY "/run/agentguard/helpers"
#define ANSWERS_FILE "answers"
#define START_FAILURE "cannot start the sandbox's helper"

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
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(address.sun_path, 0600) < 0 || chown(address.sun_path, user, -1) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return -1;
    return TAKE(listener, -1);
}

/* The set-up ends as soon as it has forked itself into the cgroup. Its exit status is an errno. */
static int spawn(const struct helper_spec *spec, const int fds[HELPER_DESCRIPTORS_END], struct error *error)
{
    json_auto_t *json = user_to_json(spec->user);
    AUTO_FREE char *user = json_dumps(json, JSON_COMPACT);
    const char *const arguments[] = {user, spec->grants_user_namespace ? HELPER_GRANT : NULL, NULL};
    pid_t child = program_spawn(PROGRAM_NAMESPACE_SETUP, arguments, fds, HELPER_DESCRIPTORS_END, error);
    TRY(child);
    int status;
    int code = TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 ? errno
               : WIFEXITED(status)                                ? WEXITSTATUS(status)
                                                                  : EINTR;
    return code ? fail_system(error, code, START_FAILURE) : 0;
}

int helper_start(uint64_t sandbox, const struct helper_spec *spec, struct error *error)
{
    int fds[HELPER_DESCRIPTORS_END];
    memset(fds, -1, sizeof fds);
    TRY(fds[HELPER_SERVER_PROGRAM] = program_open(PROGRAM_FILESERVER, error));
    /* It gets its name only once it is open, or `helper_sweep` would take it for that of a dead helper. */
    AUTO_FREE char *answers_path = path_in(sandbox, ANSWERS_FILE);
    AUTO_FREE char *draft = path_in(sandbox, ANSWERS_FILE ".next");
    if (mkfifo(draft, 0600) < 0)
        return fail_system(error, errno, "cannot create %s", draft);
    AUTO_CLOSE int listener = open_listener(sandbox, spec->user->uid);
    AUTO_CLOSE int folder = open_folder(sandbox);
    AUTO_CLOSE int answers = open(draft, O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int own_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (listener < 0 || folder < 0 || answers < 0 || own_mounts < 0 || spec->claims < 0 ||
        spec->reports < 0 || rename(draft, answers_path) < 0)
        return fail_system(error, errno, START_FAILURE);
    fds[HELPER_LISTENER] = listener;
    fds[HELPER_RULES] = folder;
    fds[HELPER_CLAIMS] = spec->claims;
    fds[HELPER_REPORTS] = spec->reports;
    fds[HELPER_CALLERS_MOUNTS] = spec->mount_namespace < 0 ? own_mounts : spec->mount_namespace;
    fds[HELPER_ANSWERS] = answers;
    fds[HELPER_CGROUP] = spec->cgroup;
    return spawn(spec, fds, error);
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
    AUTO_FREE char *socket_path = format_text(HELPER_SOCKET_FORMAT, sandbox);
    AUTO_FREE char *folder = path_in(sandbox, "");
    unlink(socket_path);
    remove_tree(folder);
}

/* Other supervisors keep their helpers here too. One that lives has its answers open. */
void helper_sweep(void)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(HELPERS_DIRECTORY "/*/" ANSWERS_FILE, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_CLOSE int answers = open(found.gl_pathv[i], O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (answers < 0 && errno == ENXIO)
            helper_remove(strtoull(found.gl_pathv[i] + sizeof HELPERS_DIRECTORY, NULL, 10));
    }
}
