#include "fileserver/fuse/node_files.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/mount.h>

#include "fileserver/fuse/caching.h"
#include "fileserver/fuse/notifier.h"
#include "fileserver/fuse/watcher.h"
#include "lib/base/fd_message.h"
#include "lib/namespace/helper.h"
#include "lib/namespace/live_policy.h"

#define BRIEF_MAX 128
#define CLIMB_MAX 256
#define RESTING_BACKINGS_MAX 65536
#define REMOVED_SUFFIX " (deleted)"

static struct {
    uint64_t busy_mounts[2];
    bool layered;
    unsigned climbed;
    size_t lasting_room;
    size_t resting_room;
    size_t backings;
    size_t aged;                 /* how many of `brief` were there at the last ageing */
    VECTOR(struct node *) brief; /* oldest first */
} files;

void node_files_open(void)
{
    const char *const busy[] = {"/", rules_now()->compiled.workspace};
    struct statx status;
    struct statfs filesystem;
    for (size_t i = 0; i < COUNT_OF(busy); i++) {
        if (read_status(AT_FDCWD, busy[i], &status) == 0)
            files.busy_mounts[i] = status.stx_mnt_id;
        files.layered |= statfs(busy[i], &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
    }
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    files.lasting_room = files.resting_room = limit.rlim_cur / 4;
}

bool node_files_are_layered(void)
{
    return files.layered;
}

static bool is_on_busy_mount(const struct node *node)
{
    return node->identity.mount == files.busy_mounts[0] || node->identity.mount == files.busy_mounts[1];
}

static void make_lasting(struct node *node)
{
    if (node->lasting || !files.lasting_room)
        return;
    node->lasting = true;
    files.lasting_room--;
}

static void hold_briefly(struct node *node)
{
    node->references++;
    vector_push(&files.brief, node);
}

void node_hold(struct node *node, int fd)
{
    if (node->fd >= 0) {
        close(fd);
        return;
    }
    node->fd = fd;
    hold_briefly(node);
}

void node_hold_removed(struct node *node, int fd)
{
    node_hold(node, fd);
    make_lasting(node);
}

bool node_may_open_briefly(const struct node *node)
{
    return node->fd >= 0 && !node->pinned && (!node->handles || node->briefly_open);
}

void node_open_briefly(struct node *node)
{
    node->briefly_open = true;
    hold_briefly(node);
    if (!node->backing || node->resting || !files.resting_room)
        return;
    node->resting = true;
    files.resting_room--;
}

/* If it can no longer be opened, the handle still serves for its status. */
void node_complete_handles(struct node *node)
{
    if (!node->briefly_open)
        return;
    node->briefly_open = false;
    for (struct handle *handle = node->handles; handle; handle = handle->next) {
        handle->fd = reopen(node->fd, O_RDONLY);
        if (handle->fd < 0)
            handle->fd = duplicate_descriptor(node->fd);
        if (node->type == S_IFREG)
            cache_drop_attributes(node);
    }
}

static void let_go_of_oldest(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct node *node = files.brief.items[i];
        node_complete_handles(node);
        if (!node->lasting && !node->resting)
            close_descriptor(&node->fd);
        node_release(node, 1);
    }
    files.brief.count -= count;
    files.aged -= MIN(files.aged, count);
    memmove(files.brief.items, files.brief.items + count, files.brief.count * sizeof(struct node *));
}

bool node_files_trim(void)
{
    if (files.brief.count > BRIEF_MAX)
        let_go_of_oldest(files.brief.count / 2);
    return files.brief.count > 0;
}

void node_files_age(void)
{
    if (files.aged)
        let_go_of_oldest(files.aged);
    files.aged = files.brief.count;
}

bool node_may_be_backed(const struct node *node)
{
    return helper_shared->passthrough && node->kind <= (files.layered ? VOLUME_LAYERED : VOLUME_LOCAL);
}

static bool has_second_copy(const struct node *node)
{
    const struct handle *handle = node->handles;
    while (handle && !handle->uses_pages && !handle->vetted)
        handle = handle->next;
    return handle != NULL;
}

void node_add_backing(struct node *node, int fd, const struct statx *status)
{
    bool may_be_ours = status->stx_uid == helper_shared->user || status->stx_mode & (S_IWGRP | S_IWOTH);
    if (node->backing || !node_may_be_backed(node) || !may_be_ours || has_second_copy(node))
        return;
    /* The kernel holds on to what it is given, so that is an O_PATH one, which does not count as open. */
    AUTO_CLOSE int bare = fd == node->fd ? -1 : open_tree(fd, "", AT_EMPTY_PATH | OPEN_TREE_CLOEXEC);
    int backing = PRIVILEGED_ADD_BACKING;
    if (fd_message_send(HELPER_TO_PRIVILEGED, &backing, sizeof backing, fd == node->fd ? &fd : &bare, 1) ==
            0 &&
        TEMP_FAILURE_RETRY(read(HELPER_TO_PRIVILEGED, &backing, sizeof backing)) == sizeof backing)
        node->backing = MAX(backing, 0);
    files.backings += node->backing > 0;
}

void node_drop_backing(struct node *node)
{
    if (node->handles || !node->backing)
        return;
    fd_message_send(HELPER_TO_PRIVILEGED, &(int){TAKE(node->backing, 0)}, sizeof(int), NULL, 0);
    files.backings--;
    if (node->resting && node->fd >= 0)
        hold_briefly(node);
    files.resting_room += node->resting;
    node->resting = false;
}

/* It keeps a file's space taken, so the file's removal must be told. */
void node_rest_backing(struct node *node)
{
    if (!node->named || !node->followed || !is_on_busy_mount(node) || files.backings > RESTING_BACKINGS_MAX)
        node_drop_backing(node);
}

void node_close(struct node *node)
{
    close_descriptor(&node->fd);
    node_drop_backing(node);
    files.lasting_room += node->lasting;
    node->lasting = false;
}

static void unfollow(struct node *node, void *)
{
    node->followed = false;
    cache_drop_attributes(node);
}

void node_rebind(struct node *node, const struct statx *status)
{
    node_close(node);
    watcher_remove(node);
    node->entered = node->unwatchable = false;
    node_describe(node, status);
    nodes_epoch++;
    nodes_visit(unfollow, NULL);
}

static bool is_followed(const struct node *node)
{
    while (node->parent && node->named && node->followed)
        node = node->parent;
    return !node->parent;
}

int node_descriptor(const struct node *node)
{
    return node->fd < 0 && node->handles ? node->handles->fd : node->fd;
}

/* That of its folder, or -1. */
static int folder_at_hand(const struct node *node)
{
    return node->parent && is_followed(node->parent) ? node_descriptor(node->parent) : -1;
}

static int open_at_its_place(const struct node *node, int folder)
{
    if (folder >= 0) {
        int fd = openat(folder, node->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        return fd < 0 ? -errno : fd;
    }
    AUTO_BUFFER struct buffer path = {0};
    node_path(node, &path);
    return open_exactly(path.data);
}

/* Returns a descriptor of the caller's own. With no folder, it goes by the whole path. */
static int find(struct node *node, int folder)
{
    struct statx status;
    AUTO_CLOSE int fd = open_at_its_place(node, folder);
    int result = fd < 0 ? fd : read_status(fd, "", &status);
    if (result < 0)
        return result == -ENOENT || result == -ELOOP || result == -ENOTDIR ? -ESTALE : result;
    if (!node_is(node, &status) && !node->pinned)
        return -ESTALE;
    if (!node_is(node, &status))
        node_rebind(node, &status);
    node->followed = node->parent && node->parent->watch >= 0;
    return TAKE(fd, -1);
}

/* With a reference, or NULL. */
static struct node *learn_folder(char *path)
{
    struct node *folder = node_of(FUSE_ROOT_ID);
    folder->references++;
    char *rest;
    for (const char *name = strtok_r(path, "/", &rest); name && folder; name = strtok_r(NULL, "/", &rest)) {
        struct statx status;
        int fd = node_enter(folder);
        bool found = fd >= 0 && read_status(fd, name, &status) == 0 && S_ISDIR(status.stx_mode);
        struct node *next = found ? node_learn(folder, name, &status) : NULL;
        node_release(folder, 1);
        folder = next;
    }
    return folder;
}

/* Cuts off the kernel's mark of a name that is gone, unless a name merely ends so. */
static bool was_removed(char *path, int held)
{
    size_t length = strlen(path), suffix = strlen(REMOVED_SUFFIX);
    struct statx named, own;
    if (length <= suffix || strcmp(path + length - suffix, REMOVED_SUFFIX) != 0 ||
        (read_status(AT_FDCWD, path, &named) == 0 && read_status(held, "", &own) == 0 &&
         named.stx_ino == own.stx_ino))
        return false;
    path[length - suffix] = '\0';
    return true;
}

/*
 * The kernel's path was true at one instant, which is as much as a verdict needs. A file that is no longer
 * there, removed or moved again, gets the place without the name.
 */
static int relocate(struct node *node, int held)
{
    AUTO_BUFFER struct buffer old = {0};
    node_path(node, &old);
    AUTO_FREE char *path = read_link(AT_FDCWD, DESCRIPTOR_PATH(held));
    if (!path || *path != '/')
        return -ESTALE;
    if (was_removed(path, held) && strcmp(path, old.data) == 0)
        return held;
    AUTO_FREE char *above = path_folder(path);
    struct node *parent = learn_folder(above);
    struct statx status;
    int folder = parent ? node_enter(parent) : -1;
    bool there = folder >= 0 && read_status(folder, basename(path), &status) == 0 && node_is(node, &status);
    /* The path of a file on a detached mount starts at that mount. */
    bool placed = there || (folder >= 0 && parent->identity.mount == node->identity.mount);
    for (const struct node *step = parent; placed && step; step = step->parent)
        placed = step != node;
    if (placed)
        node_move(node, parent, basename(path));
    if (placed && there) {
        node->followed = parent->watch >= 0;
        /* Only where getcwd needs it: before Linux 6.14, a look-up of the old name may turn into this one. */
        node->awaits_visit = node->may_hold_cwd;
        if (node->awaits_visit)
            notifier_visit(path);
    } else {
        node_unname(node);
    }
    node_release(parent, 1);
    return placed ? held : -ESTALE;
}

/* It may be a folder above that has moved, and the name is then as good as ever. */
static int find_after_folder(struct node *node)
{
    if (!node->named || files.climbed == CLIMB_MAX)
        return -ESTALE;
    files.climbed++;
    int folder = node_reach(node->parent);
    files.climbed--;
    return folder < 0 ? -ESTALE : find(node, folder);
}

int node_reach(struct node *node)
{
    if (node->inherited)
        return -EACCES;
    int held = node_descriptor(node);
    if (held >= 0 && is_followed(node))
        return held;
    int folder = folder_at_hand(node);
    int fd = find(node, folder);
    if (fd == -ESTALE && folder < 0)
        fd = find_after_folder(node);
    if (fd >= 0) {
        node_hold(node, fd);
        return node->fd;
    }
    if (fd != -ESTALE || node->pinned)
        return fd;
    node_displace(node);
    return held < 0 ? -ESTALE : relocate(node, held);
}

void node_check_name(struct node *node, bool urgent)
{
    /* A new link may have the old one's number and birth time, and the kernel has cached the old one's text.
     */
    if (node->type == S_IFLNK && !node->pinned)
        return node_displace(node);
    node->followed = false;
    if (!node->name_cached && !node->pinned && !urgent) {
        cache_drop_attributes(node);
        return node_drop_backing(node);
    }
    node->references++;
    node_reach(node);
    if (node->may_hold_cwd && !node->named) {
        AUTO_BUFFER struct buffer path = {0};
        node_path(node, &path);
        notifier_visit(path.data);
    }
    node_release(node, 1);
}

static bool folds_case(const struct node *folder, int fd)
{
    int flags = 0;
    AUTO_CLOSE int readable = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return ioctl(readable, FS_IOC_GETFLAGS, &flags) == 0 ? flags & FS_CASEFOLD_FL
                                                         : folder->parent && folder->parent->folds_case;
}

int node_enter(struct node *folder)
{
    int fd = node_reach(folder);
    if (fd < 0 || folder->kind > VOLUME_LAYERED)
        return fd;
    if (!folder->entered) {
        folder->entered = true;
        folder->folds_case = folds_case(folder, fd);
        nodes_epoch += folder->folds_case;
        if (folder->fd >= 0 && is_on_busy_mount(folder))
            make_lasting(folder);
    }
    watcher_add(folder, fd);
    return fd;
}

int node_status(struct node *node, struct statx *status)
{
    int fd = node->inherited || node->handles ? node_descriptor(node) : -1;
    int folder = fd < 0 && node->fd < 0 ? folder_at_hand(node) : -1;
    if (folder >= 0 && read_status(folder, node->name, status) == 0 && node_is(node, status))
        return 0;
    fd = fd < 0 ? node_reach(node) : fd;
    return fd < 0 ? fd : read_status(fd, "", status);
}

int node_open_by_name(struct node *node, int flags, struct statx *status)
{
    int folder = folder_at_hand(node);
    AUTO_CLOSE int fd =
        folder < 0 ? -1 : openat(folder, node->name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && read_status(fd, "", status) == 0 && node_is(node, status) ? TAKE(fd, -1) : -ESTALE;
}
