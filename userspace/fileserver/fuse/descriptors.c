/*
 * An open descriptor keeps its mount busy. So only folders on the root's and the workspace's mounts keep one,
 * and any other node loses its own within a moment.
 */
#include "fileserver/fuse/caching.h"

#define BRIEF_MAX 128

static struct {
    size_t room_for_nodes;
    size_t room_for_backings;
    size_t aged;                 /* how many of `brief` were there at the last ageing */
    VECTOR(struct node *) brief; /* oldest first */
} held;

void descriptors_open(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    held.room_for_nodes = held.room_for_backings = limit.rlim_cur / 4;
}

static void hold_briefly(struct node *node)
{
    node->references++;
    vector_push(&held.brief, node);
}

void node_hold(struct node *node, int fd)
{
    if (node->fd >= 0)
        return close_descriptor(&fd);
    node->fd = fd;
    hold_briefly(node);
}

void node_keep_descriptor(struct node *node)
{
    if (node->keeps_fd || !held.room_for_nodes)
        return;
    node->keeps_fd = true;
    held.room_for_nodes--;
}

bool node_may_open_briefly(const struct node *node)
{
    return node->fd >= 0 && !node->pinned && (!node->handles || node->briefly_open);
}

void node_open_briefly(struct node *node)
{
    node->briefly_open = true;
    hold_briefly(node);
    if (!node->backing || node->keeps_fd_for_backing || !held.room_for_backings)
        return;
    node->keeps_fd_for_backing = true;
    held.room_for_backings--;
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

void node_drop_backing(struct node *node)
{
    if (node->handles || !node->backing)
        return;
    backing_remove(node);
    if (node->keeps_fd_for_backing && node->fd >= 0)
        hold_briefly(node);
    held.room_for_backings += node->keeps_fd_for_backing;
    node->keeps_fd_for_backing = false;
}

void node_close(struct node *node)
{
    close_descriptor(&node->fd);
    node_drop_backing(node);
    held.room_for_nodes += node->keeps_fd;
    node->keeps_fd = false;
}

void node_release(struct node *node, uint64_t count)
{
    for (; node && node_id(node) != FUSE_ROOT_ID && (node->references -= count) == 0; count = 1) {
        node_unname(node);
        watch_remove(node);
        node_close(node);
        node_free(TAKE(node, node->parent));
    }
}

static void release_oldest(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct node *node = held.brief.items[i];
        node_complete_handles(node);
        if (!node->keeps_fd && !node->keeps_fd_for_backing)
            close_descriptor(&node->fd);
        node_release(node, 1);
    }
    held.brief.count -= count;
    held.aged -= MIN(held.aged, count);
    memmove(held.brief.items, held.brief.items + count, held.brief.count * sizeof(struct node *));
}

bool descriptors_trim(void)
{
    if (held.brief.count > BRIEF_MAX)
        release_oldest(held.brief.count / 2);
    return held.brief.count > 0;
}

void descriptors_age(void)
{
    if (held.aged)
        release_oldest(held.aged);
    held.aged = held.brief.count;
}
