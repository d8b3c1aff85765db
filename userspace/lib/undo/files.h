/* The files in a workspace, where any name may be a link that the sandbox planted, and any mode may be zero.
 */
#pragma once

#include "change.h"
#include "lib/base/base.h"

#define NANOSECONDS_PER_SECOND 1000000000LL

/* A name in an open folder. */
struct location {
    int folder;
    const char *path; /* borrowed, as is its last name */
    const char *name;
    uint64_t device;
    int locked_mode; /* what the folder gets back when it is closed, or -1 */
    bool plain;      /* `path` leads to it */
};

#define NO_LOCATION ((struct location){.folder = -1, .locked_mode = -1})
#define AUTO_LOCATION CLEANUP(location_close)

/*
 * Opens the folder of an absolute path of any length, through no symbolic link. If the user owns it, it has
 * the mode bits in `needed` until it is closed. -ENOENT if there is no such folder.
 */
int location_open(struct location *location, const char *path, mode_t needed);
void location_close(struct location *location);
struct file_status status_from_stat(const struct stat *found, uint64_t device);
/* A missing file is no failure. */
int location_status(const struct location *location, struct file_status *status);
/* For a magic number of statfs(2). */
bool location_is_on(const struct location *location, long filesystem);
/* Has an overlay copy the file to its upper layer, and reads its status again. False on any other filesystem.
 */
bool location_copy_up(const struct location *location, struct file_status *status);
/* Opens a regular file or a folder, even if its mode forbids its owner that. */
int location_open_file(const struct location *location, int flags);
/* Calls `step` for each entry of the folder at the location, until one gives other than zero. */
int location_list(const struct location *location, int (*step)(void *context, const struct dirent *entry),
                  void *context);
/* The same for all beneath a path, folders first. `step` gives WALK_PAST to leave a folder unentered. */
#define WALK_PAST 1
#define WALK_STOP 2
int walk_tree(const char *path, int (*step)(void *context, const char *path, const struct dirent *entry),
              void *context);

/* Extended attributes, as each name with a NUL, the value's size in four bytes, and the value. */
void attributes_read(const struct location *location, struct buffer *attributes);
/* Leaves it with exactly these, as far as the user may. */
void attributes_write(const struct location *location, struct blob attributes);
/* Gives it the owner if the user may, the mode, and unless it is a folder the time. */
int status_write(const struct location *location, const struct file_status *status);

/* Copies a file of any type but a folder, to a new name. Until it is whole, a regular one has this mode. */
#define MODE_OF_DRAFT (S_ISVTX | S_IRUSR | S_IWUSR)
int file_copy(const struct location *from, const struct file_status *status, const struct location *to);
/* Shares the blocks where the filesystem can, and leaves holes as holes. `to` is empty. */
int content_copy(int from, int to);
bool contents_are_equal(int first, int second);
/* Replaces the content alone, so that the file's other names get it too. */
int file_rewrite(const struct location *from, const struct location *to);
/* For two files of the type in `mode`. */
bool files_are_equal(const struct location *one, const struct location *other, mode_t mode);

/* File times lag the clock by up to this. */
#define TICK_NANOSECONDS 10000000
int64_t wall_nanoseconds(void);
/* Or where that is not kept, when its content last changed. INT64_MAX if it is gone. */
int64_t birth_of(int folder, const char *path);
/* Whether any process has the regular file open. False if that cannot be told. */
bool location_is_in_use(const struct location *location);
