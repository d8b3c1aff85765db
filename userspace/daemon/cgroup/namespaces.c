#include "daemon/cgroup/namespaces.h"

#include "lib/base/cgroup.h"
#include "lib/base/process.h"

#define PROCESSES_MAX 4096
#define PROC_PATH_MAX 48
#define SELF 0

static const char *proc_path(char path[PROC_PATH_MAX], pid_t pid, const char *file)
{
    if (pid == SELF)
        snprintf(path, PROC_PATH_MAX, "/proc/self/%s", file);
    else
        snprintf(path, PROC_PATH_MAX, "/proc/%d/%s", pid, file);
    return path;
}

static int open_proc(pid_t pid, const char *file)
{
    char path[PROC_PATH_MAX];
    return open(proc_path(path, pid, file), O_RDONLY | O_CLOEXEC);
}

static uint64_t namespace_id(pid_t pid, const char *file)
{
    char path[PROC_PATH_MAX];
    struct stat status;
    return stat(proc_path(path, pid, file), &status) < 0 ? 0 : status.st_ino;
}

/* Leaves `fd` at -1 if the namespace is our own. */
static bool open_namespace(pid_t pid, const char *file, uint64_t id, int *fd)
{
    if (id == namespace_id(SELF, file))
        return true;
    struct stat status;
    *fd = open_proc(pid, file);
    if (*fd >= 0 && (fstat(*fd, &status) < 0 || status.st_ino != id))
        close_descriptor(fd);
    return *fd >= 0;
}

static bool open_mounts(pid_t pid, struct view *view)
{
    if (open_namespace(pid, "ns/mnt", view->key.mount_id, &view->mount_namespace))
        view->mounts = open_proc(view->mount_namespace < 0 ? SELF : pid, "mountinfo");
    if (view->mounts < 0)
        close_descriptor(&view->mount_namespace);
    return view->mounts >= 0;
}

static bool open_network(pid_t pid, struct view *view)
{
    return open_namespace(pid, "ns/net", view->key.net_id, &view->net_namespace);
}

int view_open(pid_t pid, struct view *view, struct error *error)
{
    view->key = (struct view_key){namespace_id(pid, "ns/mnt"), namespace_id(pid, "ns/net"), pid,
                                  process_start_time(pid)};
    if (!open_mounts(pid, view) || !open_network(pid, view))
        return fail_system(error, errno, "cannot open the namespaces of process %d", pid);
    return 0;
}

pid_t view_process(const struct view *view)
{
    return process_start_time(view->key.pid) == view->key.start_time ? view->key.pid : 0;
}

static void try_each(const pids *processes, bool (*attempt)(pid_t pid, struct view *view), struct view *view)
{
    vector_foreach (pid, processes)
        if (attempt(*pid, view))
            return;
}

void view_reopen(struct view *view, const char *cgroup)
{
    pids processes = {0};
    vector_push(&processes, view_process(view) ?: SELF);
    cgroup_processes(cgroup, PROCESSES_MAX, &processes);
    try_each(&processes, open_mounts, view);
    try_each(&processes, open_network, view);
    free(processes.items);
}

void view_close(struct view *view)
{
    close_descriptor(&view->mount_namespace);
    close_descriptor(&view->net_namespace);
    close_descriptor(&view->mounts);
}

bool view_shares_users(pid_t pid)
{
    return namespace_id(pid, "ns/user") == namespace_id(SELF, "ns/user");
}

int view_check_plain(pid_t pid, struct error *error)
{
    char path[PROC_PATH_MAX];
    char root[2];
    if (!view_shares_users(pid))
        return fail(error, EPERM,
                    "cannot start a sandbox from inside a user namespace; run it on the host, or attach the "
                    "container");
    if (readlink(proc_path(path, pid, "root"), root, sizeof root) != 1)
        return fail(error, EPERM, "cannot start a sandbox from inside a chroot that the daemon is not in");
    return 0;
}

bool view_has_mounts(const struct view *view, struct blob mountinfo)
{
    AUTO_FREE char *text = allocate(mountinfo.size + 1, 1);
    size_t size = 0;
    for (ssize_t length;
         (length = pread(view->mounts, text + size, mountinfo.size + 1 - size, (off_t)size)) > 0;)
        size += length;
    return size == mountinfo.size && memcmp(text, mountinfo.data, size) == 0;
}
