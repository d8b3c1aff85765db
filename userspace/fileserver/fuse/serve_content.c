/* What is done through an open file, unless the kernel does it on the real one. */
#include "fileserver/fuse/file_verdict.h"
#include "fileserver/fuse/server.h"

/* So that one long copy holds up no other request. The caller asks again for the rest. */
#define COPY_BYTES_MAX (16 << 20)

static off_t position_for(const struct handle *handle, uint64_t offset)
{
    return handle->stream ? -1 : (off_t)offset;
}

int serve_read(const struct request *request)
{
    static char bytes[TRANSFER_BYTES_MAX];
    const struct fuse_read_in *wanted = request->body;
    const struct handle *handle = handle_of(wanted->fh);
    int result = handle->uses_pages ? mappings_admit(request) : 0;
    if (result != 0)
        return result;
    ssize_t length = preadv2(handle->draft < 0 ? handle->fd : handle->draft,
                             &(struct iovec){bytes, MIN(wanted->size, sizeof bytes)}, 1,
                             position_for(handle, wanted->offset), 0);
    return length < 0 ? -errno : reply(request, bytes, length);
}

static int reply_written(const struct request *request, ssize_t length)
{
    const struct fuse_write_out answer = {.size = length};
    return length < 0 ? -errno : reply(request, &answer, sizeof answer);
}

int serve_write(const struct request *request)
{
    const struct fuse_write_in *wanted = request->body;
    struct handle *handle = handle_of(wanted->fh);
    bool from_mapping = wanted->write_flags & FUSE_WRITE_CACHE;
    int result = from_mapping ? 0 : mappings_admit(request);
    if (result != 0)
        return result;
    bool appends = wanted->flags & O_APPEND && !from_mapping && !handle->stream;
    uint64_t end = (appends && handle->draft >= 0 ? lseek(handle->draft, 0, SEEK_END) : 0) + wanted->size;
    int fd = handle->vetted
                 ? draft_for_writing(request->thread, handle, MAX(end, wanted->offset + wanted->size))
                 : handle->fd;
    TRY(fd);
    return reply_written(request, pwritev2(fd, &(struct iovec){(void *)(wanted + 1), wanted->size}, 1,
                                           position_for(handle, wanted->offset), appends ? RWF_APPEND : 0));
}

int serve_fallocate(const struct request *request)
{
    const struct fuse_fallocate_in *wanted = request->body;
    const struct handle *handle = handle_of(wanted->fh);
    if (handle->vetted)
        return -EACCES;
    return result_of(fallocate(handle->fd, (int)wanted->mode, (off_t)wanted->offset, (off_t)wanted->length));
}

int serve_lseek(const struct request *request)
{
    const struct fuse_lseek_in *wanted = request->body;
    const struct handle *handle = handle_of(wanted->fh);
    /* The position of an inherited file is the caller's shell's too. */
    off_t position = request->node->inherited ? lseek(handle->fd, 0, SEEK_CUR) : -1;
    off_t found = lseek(handle->fd, (off_t)wanted->offset, (int)wanted->whence);
    int result = result_of(found);
    if (position >= 0)
        lseek(handle->fd, position, SEEK_SET);
    return result ?: reply(request, &(struct fuse_lseek_out){found}, sizeof(struct fuse_lseek_out));
}

/* EXDEV has the kernel copy by reading and writing. */
int serve_copy(const struct request *request)
{
    const struct fuse_copy_file_range_in *wanted = request->body;
    const struct handle *from = handle_of(wanted->fh_in), *to = handle_of(wanted->fh_out);
    if (from->vetted || to->vetted || from->stream || to->stream)
        return -EXDEV;
    return reply_written(request, copy_file_range(from->fd, &(off_t){(off_t)wanted->off_in}, to->fd,
                                                  &(off_t){(off_t)wanted->off_out},
                                                  MIN(wanted->len, COPY_BYTES_MAX), 0));
}

struct syncing {
    uint64_t unique;
    int fd;
    bool data_only;
};

static void *sync_file(void *context)
{
    AUTO_FREE struct syncing *syncing = context;
    int result = result_of(syncing->data_only ? fdatasync(syncing->fd) : fsync(syncing->fd));
    close(syncing->fd);
    reply_result(syncing->unique, result);
    return NULL;
}

int serve_fsync(const struct request *request)
{
    const struct fuse_fsync_in *wanted = request->body;
    struct handle *handle = handle_of(wanted->fh);
    int fd = draft_commit(request->thread, handle) ?: duplicate_descriptor(handle->fd);
    TRY(fd);
    struct syncing *syncing = allocate(1, sizeof *syncing);
    *syncing = (struct syncing){request->header->unique, fd, wanted->fsync_flags & FUSE_FSYNC_FDATASYNC};
    if (run_in_thread(sync_file, syncing) < 0)
        sync_file(syncing);
    return REPLIED;
}
