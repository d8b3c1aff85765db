#include "daemon/sandbox/namespaces.h"

#include "lib/base/cgroup.h"
#include "lib/base/process.h"

#define PROCESSES_MAX 4096

/* Leaves `fd` at -1 if the namespace is our own. */
static bool open_namespace(pid_t pid, const char *file, uint64_t id, int *fd)
{
    if (id == process_namespace(0, file))
        return true;
    struct stat status;
    *fd = open(PROC_PATH(pid, file), O_RDONLY | O_CLOEXEC);
    if (*fd >= 0 && (fstat(*fd, &status) < 0 || status.st_ino != id))
        close_descriptor(fd);
    return *fd >= 0;
}

static bool open_mounts(pid_t pid, uint64_t id, struct host_namespaces *namespaces)
{
    if (open_namespace(pid, "ns/mnt", id, &namespaces->mount))
        namespaces->mount_table =
            open(PROC_PATH(namespaces->mount < 0 ? 0 : pid, "mountinfo"), O_RDONLY | O_CLOEXEC);
    if (namespaces->mount_table < 0)
        close_descriptor(&namespaces->mount);
    return namespaces->mount_table >= 0;
}

int namespaces_open(pid_t pid, struct namespace_ids *ids, struct host_namespaces *namespaces,
                    struct error *error)
{
    *ids = (struct namespace_ids){process_namespace(pid, "ns/mnt"), process_namespace(pid, "ns/net"), pid,
                                  process_start_time(pid)};
    if (!open_mounts(pid, ids->mount, namespaces) ||
        !open_namespace(pid, "ns/net", ids->net, &namespaces->net))
        return fail_system(error, errno, "cannot open the namespaces of process %d", pid);
    return 0;
}

pid_t namespaces_process(const struct namespace_ids *ids)
{
    return process_start_time(ids->pid) == ids->start_time ? ids->pid : 0;
}

void namespaces_reopen(const struct namespace_ids *ids, const char *cgroup,
                       struct host_namespaces *namespaces)
{
    AUTO_VECTOR pids processes = {0};
    vector_push(&processes, namespaces_process(ids));
    cgroup_processes(cgroup, PROCESSES_MAX, &processes);
    bool has_mounts = false, has_net = false;
    vector_foreach (pid, &processes) {
        has_mounts = has_mounts || open_mounts(*pid, ids->mount, namespaces);
        has_net = has_net || open_namespace(*pid, "ns/net", ids->net, &namespaces->net);
    }
}

void namespaces_close(struct host_namespaces *namespaces)
{
    close_descriptor(&namespaces->mount);
    close_descriptor(&namespaces->net);
    close_descriptor(&namespaces->mount_table);
}

int namespaces_check_plain(pid_t pid, struct error *error)
{
    char root[2];
    if (process_namespace(pid, "ns/user") != process_namespace(0, "ns/user"))
        return fail(error, EPERM,
                    "cannot start a sandbox from inside a user namespace; run it on the host, or attach the "
                    "container");
    if (readlink(PROC_PATH(pid, "root"), root, sizeof root) != 1)
        return fail(error, EPERM, "cannot start a sandbox from inside a chroot that the daemon is not in");
    return 0;
}

bool namespaces_have_mounts(const struct host_namespaces *namespaces, struct blob mountinfo)
{
    AUTO_BUFFER struct buffer text = {0};
    lseek(namespaces->mount_table, 0, SEEK_SET);
    return read_descriptor(namespaces->mount_table, mountinfo.size, &text) == 0 &&
           text.length == mountinfo.size && memcmp(text.data, mountinfo.data, text.length) == 0;
}
