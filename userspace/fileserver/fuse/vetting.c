/* Checks of a file's content. The file server is unprivileged, so it reads the content itself. */
#include "fileserver/fuse/file_verdict.h"
#include "lib/vet/git/git.h"

static int read_content(int fd, struct buffer *content, struct error *error)
{
    int result = fd < 0 ? 0 : read_regular_file(DESCRIPTOR_PATH(fd), VETTED_BYTES_MAX, content);
    buffer_add(content, "", 0);
    return result < 0 ? fail_system(error, result, "cannot be read for vetting") : 0;
}

/* Where `amended` gets content, that is what was vetted. */
static int vet(const struct subject *subject, uint8_t number, bool in_place, const struct buffer *after,
               struct buffer *amended, struct error *error)
{
    const struct vetter *vetter = vetter_at(number);
    if (!vetter)
        return fail(error, EACCES, "has no vetter");
    AUTO_BUFFER struct buffer path = {0}, before = {0};
    TRY(read_content(subject->fd, &before, error));
    subject_path(subject, &path);
    const struct compiled_policy *compiled = &rules_now()->compiled;
    struct change change = {
        path.data, compiled->workspace, {before.data, before.length}, {after->data, after->length}, compiled};
    return (in_place ? vetter_check_in_place : vetter_check)(vetter, &change, amended, error);
}

/* The lease shows that nothing on the machine has it open for writing. Not every filesystem grants one. */
static bool take_read_lease(const struct subject *file, int *lease)
{
    const struct node *node = node_find(file->node, file->name);
    for (const struct handle *handle = node ? node->handles : NULL; handle; handle = handle->next)
        if (handle->writes)
            return false;
    *lease = reopen(file->fd, O_RDONLY);
    /* On overlayfs, a lease takes no notice of a mapping whose descriptor is closed. */
    return *lease >= 0 && (fcntl(*lease, F_SETLEASE, F_RDLCK) == 0 || errno == EINVAL) &&
           !(file->node->kind == VOLUME_LAYERED && node_may_be_backed(file->node));
}

/* The name goes to a copy, which has had its lease since before anybody could open it. */
static int replace_with_copy(const struct subject *file, const struct buffer *content, int *lease)
{
    int folder = node_reach(file->node);
    AUTO_CLOSE int copy = folder < 0 ? -1 : openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (copy < 0 || write_whole(copy, content->data, content->length) < 0 ||
        fchmod(copy, file->status->stx_mode & ACCESSPERMS) < 0 || fdatasync(copy) < 0)
        return -EIO;
    node_displace(node_find(file->node, file->name));
    close_descriptor(lease);
    *lease = reopen(copy, O_RDONLY);
    close_descriptor(&copy);
    TRY(result_of(fcntl(*lease, F_SETLEASE, F_RDLCK)));
    TRY(result_of(unlinkat(folder, file->name, 0)));
    return result_of(linkat(AT_FDCWD, DESCRIPTOR_PATH(*lease), folder, file->name, AT_SYMLINK_FOLLOW));
}

int vet_rename(const struct subject *from, const struct subject *to, uint8_t vetter, int *lease,
               struct error *error)
{
    bool unchanging = take_read_lease(from, lease);
    struct statx status;
    if (read_status(from->fd, "", &status) < 0 || status.stx_nlink != 1)
        return fail(error, EACCES, "the new content has another name");
    AUTO_BUFFER struct buffer after = {0}, amended = {0};
    TRY(read_content(from->fd, &after, error));
    TRY(vet(to, vetter, false, &after, &amended, error));
    int result = unchanging && !amended.length
                     ? 0
                     : replace_with_copy(from, amended.length ? &amended : &after, lease);
    return result < 0 ? fail_system(error, result, "cannot be copied for vetting") : 0;
}

int vet_content(const struct subject *file, uint8_t vetter, struct buffer *content, struct error *error)
{
    AUTO_BUFFER struct buffer amended = {0};
    int result = vet(file, vetter, true, content, &amended, error);
    if (amended.length)
        amended = TAKE(*content, amended);
    return result;
}
