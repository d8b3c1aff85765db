#include "lib/undo/open_files.h"

#include "lib/base/cgroup.h"
#include "lib/base/process.h"

#define PROCESSES_MAX 65536

static void save_descriptors(struct saver *saver, pid_t pid)
{
    AUTO_CLOSEDIR DIR *listing = opendir(PROC_PATH(pid, "fd"));
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat link;
        /* The link's own mode says how the file is open. */
        if (fstatat(dirfd(listing), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
            !(link.st_mode & S_IWUSR))
            continue;
        AUTO_FREE char *path = read_link(dirfd(listing), entry->d_name);
        if (path && *path == '/')
            saver_take_open_file(saver, path, &(struct save_outcome){0});
    }
}

static void save_mappings(struct saver *saver, pid_t pid)
{
    AUTO_FREE char *maps = process_read(pid, "maps");
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        const char *rights = strchr(line, ' '), *path = strchr(line, '/');
        if (path && rights && rights[2] == 'w' && rights[4] == 's')
            saver_take_open_file(saver, path, &(struct save_outcome){0});
    }
}

void save_open_files(struct saver *saver, const char *cgroup)
{
    AUTO_VECTOR pids processes = {0};
    cgroup_processes(cgroup, PROCESSES_MAX, &processes);
    vector_foreach (pid, &processes) {
        save_descriptors(saver, *pid);
        save_mappings(saver, *pid);
    }
}
