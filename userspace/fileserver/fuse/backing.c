/* FUSE passthrough. Only the privileged process may give the kernel a backing file, or take it away. */
#include <sys/mount.h>

#include "fileserver/fuse/nodes.h"
#include "lib/base/fd_message.h"

#define KEPT_BACKINGS_MAX 65536

static size_t backings;

/* The kernel stacks only two filesystems on a third: an overlay may lie beneath the server, or on top. */
bool node_may_be_backed(const struct node *node)
{
    return helper_shared->passthrough && node->kind <= (nodes_are_layered() ? VOLUME_LAYERED : VOLUME_LOCAL);
}

void backing_add(struct node *node, int fd, const struct statx *status)
{
    bool may_be_ours = status->stx_uid == helper_shared->user || status->stx_mode & (S_IWGRP | S_IWOTH);
    if (node->backing || !node_may_be_backed(node) || !may_be_ours)
        return;
    /* Either has a second copy of the content. */
    for (struct handle *handle = node->handles; handle; handle = handle->next)
        if (handle->uses_pages || handle->vetted)
            return;
    /* The kernel holds on to what it is given, so that is an O_PATH one, which does not count as open. */
    AUTO_CLOSE int bare = fd == node->fd ? -1 : open_tree(fd, "", AT_EMPTY_PATH | OPEN_TREE_CLOEXEC);
    int number = PRIVILEGED_ADD_BACKING;
    if (fd_message_send(HELPER_TO_PRIVILEGED, &number, sizeof number, fd == node->fd ? &fd : &bare, 1) == 0 &&
        TEMP_FAILURE_RETRY(read(HELPER_TO_PRIVILEGED, &number, sizeof number)) == sizeof number)
        node->backing = MAX(number, 0);
    backings += node->backing > 0;
}

void backing_remove(struct node *node)
{
    fd_message_send(HELPER_TO_PRIVILEGED, &node->backing, sizeof node->backing, NULL, 0);
    node->backing = 0;
    backings--;
}

/* It keeps a file's space taken, so the file's removal must be told. */
bool backing_may_stay(const struct node *node)
{
    return node->named && node->name_watched && node_is_on_busy_mount(node) && backings <= KEPT_BACKINGS_MAX;
}
