/* Listing folders, in the host's own order and with its positions. */
#include "fileserver/fuse/holding.h"
#include "fileserver/fuse/server.h"

#define PAGE_BYTES_MAX 32768
/* How many times an entry with attributes is as large as one without, at the least. */
#define PLUS_FACTOR 4
#define ENTRY_BYTES_MAX 512

/* Gives the flags of the reply. */
static int open_folder(const struct subject *subject, struct statx *status, int *own)
{
    struct node *folder = subject->node;
    bool is_real = !has_aside_names(folder);
    if (is_real && node_may_open_briefly(folder) && cache_has_listing(folder) &&
        is_plainly_allowed(folder, OP_READ))
        return FOPEN_CACHE_DIR | FOPEN_KEEP_CACHE;
    TRY(read_status(subject->fd, "", status) ?: judge(subject, OP_READ));
    bool local = folder->kind <= VOLUME_LAYERED && is_real;
    if (!local || !node_may_open_briefly(folder) || !may_read(subject->fd, status)) {
        node_complete_handles(folder);
        TRY(*own = reopen(subject->fd, O_RDONLY | O_DIRECTORY));
    }
    /* The next change then alters its time, which the kernel looks at before it reads from the start. */
    if (!local || !status_is_settled(status))
        return 0;
    return FOPEN_CACHE_DIR | (cache_keeps_content(folder, status) ? FOPEN_KEEP_CACHE : 0);
}

int serve_opendir(const struct request *request)
{
    struct node *folder = request->node;
    struct statx status;
    int own = -1;
    const struct subject subject = {request->thread, folder, NULL, node_enter(folder), .status = &status};
    int flags = subject.fd < 0 ? subject.fd : open_folder(&subject, &status, &own);
    TRY(flags);
    if (own < 0)
        node_open_briefly(folder);
    const struct open_reply answer = {(uint64_t)handle_new(folder, own), .open_flags = flags};
    return reply(request, &answer, sizeof answer);
}

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* With no node, the entry leaves the kernel to look the name up if it needs to. */
static void describe_child(const struct handle *folder, const struct dirent64 *found, bool looks_up,
                           struct fuse_entry_out *entry)
{
    const char *name = found->d_name;
    const struct node *known = node_find(folder->node, name);
    bool wanted = known ? known->was_read : looks_up || found->d_type == DT_DIR;
    folder->node->listed_bare |= !known && !wanted;
    struct statx status;
    if (wanted && folder->node->watch >= 0 && !is_dots(name) && !is_aside(folder->node, name) &&
        !has_secret_name(folder->node, name) && read_status(folder->fd, name, &status) == 0 &&
        status_is_settled(&status) && (!known || node_is(known, &status)))
        cache_describe_name(entry_get(folder->node, name, &status), &status, entry);
}

/* Returns its size, or zero if there is no room for it. */
static size_t add_entry(const struct handle *folder, const struct dirent64 *found, bool looks_up, char *to,
                        size_t room)
{
    size_t length = strlen(found->d_name);
    size_t start = sizeof(struct fuse_entry_out);
    size_t size = start + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + length);
    if (size > room)
        return 0;
    memset(to, 0, size);
    describe_child(folder, found, looks_up, (void *)to);
    struct fuse_dirent *entry = (void *)(to + start);
    *entry = (struct fuse_dirent){inode_number(folder->node->identity.device, found->d_ino), found->d_off,
                                  length, found->d_type};
    memcpy(entry->name, found->d_name, length);
    return size;
}

/* Gives their size. */
static ssize_t read_entries(struct handle *folder, uint64_t offset, char *entries, size_t room)
{
    struct buffer *listing = &folder->listing;
    if (!offset && has_aside_names(folder->node))
        TRY(list_with_aside_names(folder->node, folder->fd, listing));
    if (!listing->data) {
        if (folder->position != (off_t)offset && lseek(folder->fd, (off_t)offset, SEEK_SET) < 0)
            return -errno;
        ssize_t size = getdents64(folder->fd, entries, room);
        return size < 0 ? -errno : size;
    }
    size_t size = 0;
    /* The offset comes from the sandbox, and may lie within an entry. */
    for (size_t at = 0, length; at < listing->length; at += length) {
        length = ((const struct dirent64 *)(listing->data + at))->d_reclen;
        if (at >= offset && size + length > room)
            break;
        if (at >= offset)
            size = (char *)mempcpy(entries + size, listing->data + at, length) - entries;
    }
    return (ssize_t)size;
}

int serve_readdir(const struct request *request)
{
    static _Alignas(uint64_t) char found[PAGE_BYTES_MAX], page[PAGE_BYTES_MAX];
    const struct fuse_read_in *wanted = request->body;
    struct handle *folder = handle_of(wanted->fh);
    bool looks_up = looks_files_up(request->thread);
    size_t room = MIN(wanted->size, sizeof page), used = 0;
    ssize_t size = 1;
    /* An empty reply would end the listing. */
    for (off_t offset = (off_t)wanted->offset; !used && size && offset >= 0; offset = folder->position) {
        if ((size = read_entries(folder, offset, found, MAX(room / PLUS_FACTOR, ENTRY_BYTES_MAX))) < 0)
            return (int)size;
        folder->position = offset;
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)&found[at];
            bool hidden = is_unlisted(folder->node, folder->fd, entry->d_name);
            size_t added = hidden ? 0 : add_entry(folder, entry, looks_up, page + used, room - used);
            folder->position = added || hidden ? entry->d_off : -1;
            at = added || hidden ? at + entry->d_reclen : size;
            used += added;
        }
    }
    return reply(request, page, used);
}
