/* Listing folders, in the host's own order and with its positions. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "namespace/caching.h"
#include "namespace/judge.h"
#include "namespace/node_files.h"
#include "namespace/server.h"

#define PAGE_BYTES_MAX 32768
/* How many times an entry with attributes is as large as one without, at the least. */
#define PLUS_FACTOR 4
#define ENTRY_BYTES_MAX 512

int serve_opendir(const struct request *request)
{
    struct node *folder = request->node;
    struct statx status;
    const struct subject subject = {request->thread, folder, NULL, node_enter(folder), .status = &status};
    int result = subject.fd < 0 ? subject.fd : read_status(subject.fd, "", &status) ?: judge(&subject, OP_READ);
    int fd = result ?: reopen(subject.fd, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fd;
    struct open_reply answer = {.fh = (uint64_t)handle_new(folder, fd)};
    /* The next change then alters its time, which the kernel looks at before it reads from the start. */
    if (folder->kind <= VOLUME_LAYERED && status_is_settled(&status))
        answer.open_flags = FOPEN_CACHE_DIR | (cache_keeps_content(folder, &status) ? FOPEN_KEEP_CACHE : 0);
    return reply(request, &answer, sizeof answer);
}

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* With no node, the entry leaves the kernel to look the name up if it needs to. */
static void describe_child(const struct handle *folder, const char *name, struct fuse_entry_out *entry)
{
    struct statx status;
    if (folder->node->watch >= 0 && !is_dots(name) && read_status(folder->fd, name, &status) == 0 &&
        status_is_settled(&status) && !node_find(folder->node, name))
        cache_describe_name(entry_learn(folder->node, name, &status), &status, entry);
}

/* Returns its size, or zero if there is no room for it. */
static size_t add_entry(const struct handle *folder, const struct dirent64 *found, bool plus, char *to,
                        size_t room)
{
    size_t length = strlen(found->d_name);
    size_t start = plus ? sizeof(struct fuse_entry_out) : 0;
    size_t size = start + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + length);
    if (size > room)
        return 0;
    memset(to, 0, size);
    if (plus)
        describe_child(folder, found->d_name, (void *)to);
    struct fuse_dirent *entry = (void *)(to + start);
    *entry = (struct fuse_dirent){inode_number(folder->node->identity.device, found->d_ino), found->d_off,
                                  length, found->d_type};
    memcpy(entry->name, found->d_name, length);
    return size;
}

int serve_readdir(const struct request *request)
{
    static _Alignas(uint64_t) char found[PAGE_BYTES_MAX], page[PAGE_BYTES_MAX];
    const struct fuse_read_in *wanted = request->body;
    struct handle *folder = handle_of(wanted->fh);
    bool plus = request->header->opcode == FUSE_READDIRPLUS;
    size_t room = MIN(wanted->size, sizeof page), used = 0;
    if (folder->position != (off_t)wanted->offset && lseek(folder->fd, (off_t)wanted->offset, SEEK_SET) < 0)
        return -errno;
    ssize_t size = getdents64(folder->fd, found, plus ? MAX(room / PLUS_FACTOR, ENTRY_BYTES_MAX) : room);
    if (size < 0)
        return -errno;
    folder->position = (off_t)wanted->offset;
    for (ssize_t at = 0; at < size;) {
        const struct dirent64 *entry = (const void *)&found[at];
        size_t added = add_entry(folder, entry, plus, page + used, room - used);
        folder->position = added ? entry->d_off : -1;
        at = added ? at + entry->d_reclen : size;
        used += added;
    }
    return reply(request, page, used);
}
