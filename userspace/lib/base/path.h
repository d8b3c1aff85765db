/* Paths as text, and small files read whole. */
#pragma once

#include "lib/base/buffer.h"

/* Whether `path` is `folder` or lies beneath it. Both are absolute, with no "." or "..". */
bool path_within(const char *path, const char *folder);
/* `path` if it is absolute, else `folder`/`path`. */
char *path_from(const char *folder, const char *path);
/* What comes before the last slash, which it must have. That is empty for a name in the root. */
char *path_folder(const char *path);
/* The first executable file of this name in a list like $PATH, or NULL. A name with a slash is not sought. */
char *find_program(const char *name, const char *search_path, const char *directory);
/* Writes all of it, to a descriptor that blocks. */
int write_whole(int fd, const void *bytes, size_t length);
/* Gives a file new content in one step, which a power cut leaves whole. */
int replace_file(const char *path, const void *bytes, size_t length, mode_t mode);
/* Like realpath, for an absolute path whose last names need not exist. */
char *resolve_path(const char *path);
/* The name that leads to an open file. It lasts until the end of the block. */
#define DESCRIPTOR_PATH(fd) descriptor_path((char[32]){0}, fd)
const char *descriptor_path(char path[32], int fd);
/* A symbolic link's text, or NULL. */
char *read_link(int folder, const char *path);
/* Whether both paths lead to one file that exists. */
bool is_one_file(const char *path, const char *other);
/* Like rm -rf. */
int remove_tree(const char *path);
/* Like mkdir -p. */
int make_folders(const char *path, mode_t mode);
/*
 * A job that has entered a container's mount namespace gives the root that it came from to `set_host_root`.
 * The next three then look there, and otherwise are `open`, `read_regular_file` and `lstat`. The path is
 * absolute.
 */
void set_host_root(int root);
bool has_host_root(void);
int open_on_host(const char *path, int flags);
int read_host_file(const char *path, size_t most, struct buffer *content);
int lstat_host(const char *path, struct stat *status);
/* Appends a regular file to `content`. -EINVAL for any other type, without blocking; -EFBIG past `most`. */
int read_regular_file(const char *path, size_t most, struct buffer *content);
/* The same from the position of a descriptor, which may be what a failed `open` gave. */
int read_descriptor(int fd, size_t most, struct buffer *content);
/* The paths that match a shell pattern, with braces, in order. */
__attribute__((format(printf, 1, 2))) strings glob_paths(const char *format, ...);
/* Those in a folder, without the dots, in no order. */
strings folder_names(int at, const char *path);
