/*
 * The cgroup v2 tree, wherever it is mounted. A path is as /proc/PID/cgroup shows it, such as "/user.slice";
 * an open cgroup is a directory descriptor.
 */
#pragma once

#include "lib/base/base.h"

/* "/sys/fs/cgroup", or "/sys/fs/cgroup/unified" on a hybrid layout. NULL if it is not mounted. */
const char *cgroup_mount(void);

/* Both return a descriptor. Creating one that exists fails with -EEXIST. */
int cgroup_open(const char *path, struct error *error);
int cgroup_create(const char *path, struct error *error);
/* Removes it with all below it. -EBUSY while any has a process; one that is gone already is no failure. */
int cgroup_remove(const char *path);

/* The id that BPF programs see, or zero. */
uint64_t cgroup_id(int cgroup);
/* The caller frees the path. Pid 0 is this process. */
int cgroup_of_process(pid_t pid, char **path);

/* Like fork, but the child is born inside, which spares the wait of a move. No fork handler runs. */
pid_t cgroup_fork(int cgroup);

/* One control file. The text that is read is NUL-terminated, and cut to fit. */
__attribute__((format(printf, 3, 4))) int cgroup_write(int cgroup, const char *file, const char *format, ...);
int cgroup_read(int cgroup, const char *file, char *text, size_t size);

/* Sends SIGKILL to every process in it and below it, those being forked included. */
int cgroup_kill(int cgroup);
/* A descriptor that polls as POLLPRI when the cgroup may have filled or emptied. */
int cgroup_watch(int cgroup);
/* Takes a descriptor from cgroup_watch, and arms it again. A removed cgroup is empty. */
bool cgroup_is_empty(int watch);
/* Blocks. -ETIME if it still has a process. */
int cgroup_wait_empty(int cgroup, int milliseconds);

typedef VECTOR(pid_t) pids;
/* Appends the processes in it and below it, until the list has `most`. Any of them may be gone already. */
void cgroup_processes(const char *path, size_t most, pids *list);
