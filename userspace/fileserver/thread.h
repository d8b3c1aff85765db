/* Looking at one of the sandbox's threads from outside. The helper's user owns their user namespace. */
#pragma once

#include "lib/compiled_policy/mounts.h"
#include "record.h"

/* Any pid but the thread's own is zero if it is gone. */
struct actor thread_actor(pid_t thread);
/* Whether its process group was made inside, and so can hold no outsider. */
bool thread_has_own_group(pid_t thread);
/* Whether it has made a user namespace of its own, as a sandbox within the sandbox does. */
bool thread_is_nested(pid_t thread);
/* Whether it waits in a readlink call. */
bool thread_reads_link(pid_t thread);
/* Whether it waits in a call such as stat or access. */
bool thread_only_looks(pid_t thread);
void thread_mounts(pid_t thread, struct mounts *mounts);
/* Appends those that its program was started with, each with its NUL. */
void thread_arguments(pid_t thread, struct buffer *arguments);
/* The text of a link such as "exe", or NULL. */
char *thread_link(pid_t thread, const char *name);

/* Another thread may change the memory at any time, so a refusal must never rest on it alone. */
int thread_read(pid_t thread, uint64_t address, void *bytes, size_t size);
/* Appends it with its NUL. -E2BIG past `most` bytes. */
int thread_read_text(pid_t thread, uint64_t address, size_t most, struct buffer *text);
int thread_write(pid_t thread, uint64_t address, const void *bytes, size_t size);
int thread_copy_descriptor(pid_t thread, int fd);

/* Opens with O_PATH what the path means to the thread. An empty path means `folder` itself. */
int thread_open(pid_t thread, int folder, const char *path);
/* The same for the program that it runs. */
int thread_open_program(pid_t thread);
/* The host's path of a file so opened, through whatever mounts were made inside. NULL if it has none. */
char *thread_host_path(pid_t thread, int fd);
/* Whether the host has that very file at the path, which it need not if the file is held back. */
bool is_same_file(int fd, const char *host_path);
