#include "namespace/drafts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "namespace/fuse_device.h"
#include "namespace/judge.h"
#include "namespace/node_files.h"
#include "vet/vetters.h"

static int copy_content(int from, int to, struct buffer *content)
{
    int result = read_regular_file(DESCRIPTOR_PATH(from), VETTED_BYTES_MAX, content);
    if (result < 0 || to < 0)
        return result;
    ssize_t written = pwrite(to, content->data ?: "", content->length, 0);
    return (size_t)written == content->length ? result_of(ftruncate(to, written))
           : written < 0                      ? -errno
                                              : -ENOSPC;
}

static int open_draft(struct handle *handle, uint64_t end)
{
    if (end > VETTED_BYTES_MAX)
        return -EFBIG;
    if (handle->draft < 0) {
        AUTO_BUFFER struct buffer content = {0};
        AUTO_CLOSE int draft = memfd_create("draft", MFD_CLOEXEC);
        int result = draft < 0 ? -errno : copy_content(handle->fd, draft, &content);
        if (result < 0)
            return result;
        handle->draft = TAKE(draft, -1);
    }
    return handle->draft;
}

int draft_for_writing(pid_t thread, struct handle *handle, uint64_t end)
{
    int draft =
        judge_drafting(&(struct subject){thread, handle->node, .fd = handle->fd}) ?: open_draft(handle, end);
    handle->drafted |= draft >= 0;
    return draft;
}

/* This alone does not make it count as changed: a shell closes a copy of its descriptor before it writes. */
int draft_truncate(struct handle *handle, off_t size)
{
    int draft = open_draft(handle, size);
    return draft < 0 ? draft : result_of(ftruncate(draft, size));
}

/* Git takes even an empty pointer for a broken repository. */
static void remove_if_empty(const struct handle *handle)
{
    struct statx status;
    struct node *file = handle->node;
    int folder = node_reach(file) < 0 || !file->named ? -1 : node_reach(file->parent);
    if (folder >= 0 && read_status(handle->fd, "", &status) == 0 && status.stx_size == 0)
        unlinkat(folder, file->name, 0);
}

int draft_commit(pid_t thread, struct handle *handle)
{
    if (!TAKE(handle->drafted, false))
        return 0;
    AUTO_BUFFER struct buffer vetted = {0}, written = {0};
    int result = copy_content(handle->draft, -1, &vetted)
                     ?: judge_draft(&(struct subject){thread, handle->node, .fd = handle->fd}, &vetted);
    if (result < 0)
        remove_if_empty(handle);
    return result ?: copy_content(handle->draft, handle->fd, &written);
}
