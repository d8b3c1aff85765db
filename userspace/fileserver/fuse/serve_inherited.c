/* Files that the caller's shell opened. The sandbox may do with each just what its descriptor allows. */

#include "fileserver/fuse/server.h"
#include "lib/base/fd_message.h"
#include "lib/namespace/join_protocol.h"

struct node *inherited_take(const struct node *parent, const char *name, struct statx *status)
{
    char byte;
    AUTO_CLOSE int fd = -1;
    if (parent->parent || strncmp(name, INHERITED_PREFIX, strlen(INHERITED_PREFIX)) != 0 ||
        fd_message_receive(HELPER_INHERITED, &byte, 1, &fd, 1) < 0 || read_status(fd, "", status) < 0)
        return NULL;
    return node_adopt(TAKE(fd, -1), status);
}

int inherited_open(const struct request *request, int flags)
{
    int allowed = fcntl(request->node->fd, F_GETFL) & O_ACCMODE;
    if ((allowed != O_RDWR && (flags & O_ACCMODE) != allowed) || flags & OPEN_FOR_EXEC)
        return -EACCES;
    int fd = duplicate_descriptor(request->node->fd);
    if (fd < 0)
        return fd;
    struct handle *handle = handle_new(request->node, fd);
    handle->writes = (flags & O_ACCMODE) != O_RDONLY;
    /* Output goes where the shell's own position is, in order with whatever else writes there. */
    handle->stream = allowed != O_RDONLY;
    handle->uses_pages = !handle->stream;
    const struct open_reply answer = {(uint64_t)handle,
                                      .open_flags = handle->stream ? FOPEN_DIRECT_IO | FOPEN_NONSEEKABLE : 0};
    return reply(request, &answer, sizeof answer);
}
