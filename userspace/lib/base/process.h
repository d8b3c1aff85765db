/* What /proc says of a process. Pid 0 is this one. */
#pragma once

#include "lib/base/user.h"

/* The path of one of its files. It lasts until the end of the block. */
#define PROC_PATH(pid, file) proc_path((char[64]){0}, pid, file)
const char *proc_path(char path[64], pid_t pid, const char *file);
/* A file's text, which is empty if it cannot be read. */
char *process_read(pid_t pid, const char *file);

/* In clock ticks since the boot, or UINT64_MAX if it is gone. It tells apart two processes with one pid. */
uint64_t process_start_time(pid_t pid);
/* Whether a signal has stopped it, or its cgroup is frozen. False if that cannot be seen. */
bool process_is_stopped(pid_t pid);
/* Its number in the pid namespace one below ours, or zero if it is in none. */
pid_t process_inner_pid(pid_t pid);
/* Its real ids. False if it is gone. */
bool process_user(pid_t pid, struct user *user);
/* The process that stands for a cgroup that is to be attached, or zero if that is empty. */
pid_t oldest_process(const char *cgroup);
/* At this size alone, the kernel does not hand a core dump to a helper outside. */
int process_forbid_core_dumps(pid_t pid);
/* Sends the signal as `kill` does, and lets it act on this process although it is blocked. */
void process_take_default_action(pid_t receivers, int number);
/* The number of one of its namespaces, such as "ns/net", or zero. */
uint64_t process_namespace(pid_t pid, const char *file);
