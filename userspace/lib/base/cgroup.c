#include "lib/base/cgroup.h"

#include <fts.h>
#include <ftw.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <mntent.h>

/* The kernel spaces its notices of a change 10 ms apart, so a waiter also looks by itself. */
#define LOOK_AGAIN_MILLISECONDS 1
#define WALK_DESCRIPTORS 16

static char *find_mount(void)
{
    /* Reading the mount table costs far more than asking the two usual places. */
    static const char *const usual[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        struct statfs filesystem;
        if (statfs(usual[i], &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC)
            return copy_text(usual[i]);
    }
    AUTO_FCLOSE FILE *table = fopen("/proc/self/mounts", "re");
    for (const struct mntent *mount; table && (mount = getmntent(table));)
        if (strcmp(mount->mnt_type, "cgroup2") == 0)
            return copy_text(mount->mnt_dir);
    return NULL;
}

const char *cgroup_mount(void)
{
    static char *mount;
    if (!mount)
        mount = find_mount();
    return mount;
}

static int open_folder(const char *path, bool create, struct error *error)
{
    if (!cgroup_mount())
        return fail(error, ENODEV, "cgroup v2 is not mounted; try: mount -t cgroup2 none /sys/fs/cgroup");
    AUTO_FREE char *folder = format_text("%s%s", cgroup_mount(), path);
    if (create && mkdir(folder, 0755) < 0)
        return fail_system(error, errno, "cannot create the cgroup %s", folder);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? fail_system(error, errno, "cannot open the cgroup %s", folder) : fd;
}

int cgroup_open(const char *path, struct error *error)
{
    return open_folder(path, false, error);
}

int cgroup_create(const char *path, struct error *error)
{
    return open_folder(path, true, error);
}

static int remove_folder(const char *folder, const struct stat *, int type, struct FTW *)
{
    return type == FTW_DP && rmdir(folder) < 0 && errno != ENOENT ? -1 : 0;
}

int cgroup_remove(const char *path)
{
    if (!cgroup_mount())
        return -ENODEV;
    AUTO_FREE char *folder = format_text("%s%s", cgroup_mount(), path);
    if (rmdir(folder) == 0 || errno == ENOENT)
        return 0;
    return nftw(folder, remove_folder, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 ? -errno : 0;
}

uint64_t cgroup_id(int cgroup)
{
    struct stat status;
    return fstat(cgroup, &status) < 0 ? 0 : status.st_ino;
}

int cgroup_of_process(pid_t pid, char **path)
{
    AUTO_FREE char *name = pid ? format_text("/proc/%d/cgroup", pid) : copy_text("/proc/self/cgroup");
    AUTO_FCLOSE FILE *file = fopen(name, "re");
    if (!file)
        return -errno;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        if (strncmp(line, "0::/", 4) == 0) {
            line[strcspn(line, "\n")] = '\0';
            *path = copy_text(line + 3);
            return 0;
        }
    }
    return -ENODATA;
}

pid_t cgroup_fork(int cgroup)
{
    struct clone_args arguments = {.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = cgroup};
    long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
    return pid < 0 ? -errno : (pid_t)pid;
}

int cgroup_write(int cgroup, const char *file, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_CLOSE int fd = openat(cgroup, file, O_WRONLY | O_CLOEXEC);
    return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

static int read_control(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return length < 0 ? -errno : 0;
}

int cgroup_read(int cgroup, const char *file, char *text, size_t size)
{
    text[0] = '\0';
    AUTO_CLOSE int fd = openat(cgroup, file, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : read_control(fd, text, size);
}

int cgroup_kill(int cgroup)
{
    return cgroup_write(cgroup, "cgroup.kill", "1");
}

int cgroup_watch(int cgroup)
{
    int fd = openat(cgroup, "cgroup.events", O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

bool cgroup_is_empty(int watch)
{
    char text[64];
    return read_control(watch, text, sizeof text) == -ENODEV || strstr(text, "populated 0");
}

int cgroup_wait_empty(int cgroup, int milliseconds)
{
    AUTO_CLOSE int watch = cgroup_watch(cgroup);
    if (watch < 0)
        return watch == -ENOENT ? 0 : watch;
    for (int waited = 0; !cgroup_is_empty(watch); waited += LOOK_AGAIN_MILLISECONDS) {
        if (waited >= milliseconds)
            return -ETIME;
        poll(&(struct pollfd){.fd = watch, .events = POLLPRI}, 1, LOOK_AGAIN_MILLISECONDS);
    }
    return 0;
}

static void add_processes(const char *folder, size_t most, pids *list)
{
    AUTO_FREE char *name = format_text("%s/cgroup.procs", folder);
    AUTO_FCLOSE FILE *file = fopen(name, "re");
    char line[32];
    while (file && list->count < most && fgets(line, sizeof line, file)) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0)
            vector_push(list, pid);
    }
}

void cgroup_processes(const char *path, size_t most, pids *list)
{
    if (!cgroup_mount())
        return;
    AUTO_FREE char *top = format_text("%s%s", cgroup_mount(), path);
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return;
    for (const FTSENT *entry; list->count < most && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            add_processes(entry->fts_path, most, list);
    fts_close(walk);
}
