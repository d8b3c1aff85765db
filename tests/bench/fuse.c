/*
 * The least that a FUSE server with passthrough can do, to show what the kernel's side costs. It runs as
 * root, judges nothing, notices no outside change, and serves only what `grep -r`, `rm -r` and `tar x` ask of
 * tmpfs.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "fileserver/fuse/device.h"
#include "lib/namespace/requirements.h"

#define INODES_MAX (1 << 22)
#define FOR_EVER 1000000

/* By inode number. Each keeps its descriptor, so that no later request needs a path. */
static struct file {
    int fd;
    int backing;
} files[INODES_MAX];

static struct fuse_attr attributes_of(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_ino >= INODES_MAX)
        errx(1, "cannot describe a file");
    return (struct fuse_attr){status.st_ino,          status.st_size,           status.st_blocks,
                              .mode = status.st_mode, .nlink = status.st_nlink, .blksize = status.st_blksize};
}

static struct fuse_entry_out entry_for(int fd)
{
    struct fuse_attr attributes = attributes_of(fd);
    files[attributes.ino] = (struct file){.fd = fd};
    return (struct fuse_entry_out){attributes.ino, 0, FOR_EVER, FOR_EVER, .attr = attributes};
}

static int look_up(const struct request *request, int folder, const char *name)
{
    int fd = openat(folder, name, O_PATH | O_NOFOLLOW);
    if (fd < 0)
        return -errno;
    const struct fuse_entry_out entry = entry_for(fd);
    return reply(request, &entry, sizeof entry);
}

static struct open_reply pass_through(struct file *file)
{
    if (!file->backing)
        file->backing =
            ioctl(fuse_device, FUSE_DEV_IOC_BACKING_OPEN, &(struct fuse_backing_map){.fd = file->fd});
    return (struct open_reply){0, FOPEN_PASSTHROUGH | FOPEN_NOFLUSH, file->backing};
}

/* Only a writer's close is told, as its locks need. */
static int create(const struct request *request, int folder)
{
    const struct fuse_create_in *wanted = request->body;
    struct {
        struct fuse_entry_out entry;
        struct open_reply file;
    } answer = {.entry =
                    entry_for(openat(folder, (const char *)(wanted + 1), O_CREAT | O_WRONLY, wanted->mode))};
    answer.file = pass_through(&files[answer.entry.nodeid]);
    answer.file.open_flags = FOPEN_PASSTHROUGH;
    return reply(request, &answer, sizeof answer);
}

static int list(const struct request *request, int folder)
{
    _Alignas(uint64_t) char found[2048], page[4096] = {0};
    AUTO_CLOSE int fd = openat(folder, ".", O_RDONLY);
    lseek(fd, (off_t)((const struct fuse_read_in *)request->body)->offset, SEEK_SET);
    size_t used = 0;
    for (ssize_t at = 0, size = getdents64(fd, found, sizeof found); at < size;) {
        const struct dirent64 *from = (const void *)&found[at];
        struct fuse_dirent *to = (void *)&page[used];
        *to = (struct fuse_dirent){from->d_ino, from->d_off, strlen(from->d_name), from->d_type};
        memcpy(to->name, from->d_name, to->namelen);
        used += FUSE_DIRENT_SIZE(to);
        at += from->d_reclen;
    }
    return reply(request, page, used);
}

static int serve(const struct request *request, struct file *file)
{
    const char *name = request->body;
    switch (request->header->opcode) {
    case FUSE_INIT:
        return reply(request,
                     &(struct init_reply){FUSE_KERNEL_VERSION, PROTOCOL_MINOR,
                                          .flags = FUSE_INIT_EXT | FUSE_HANDLE_KILLPRIV_V2,
                                          .flags2 = FUSE_PASSTHROUGH >> 32, .max_stack_depth = 1},
                     sizeof(struct init_reply));
    case FUSE_LOOKUP:
        return look_up(request, file->fd, name);
    case FUSE_MKDIR:
        name += sizeof(struct fuse_mkdir_in);
        return result_of(mkdirat(file->fd, name, ACCESSPERMS)) ?: look_up(request, file->fd, name);
    case FUSE_SYMLINK:
        return result_of(symlinkat(name + strlen(name) + 1, file->fd, name))
                   ?: look_up(request, file->fd, name);
    case FUSE_UNLINK:
    case FUSE_RMDIR:
        return result_of(unlinkat(file->fd, name, request->header->opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0));
    case FUSE_CREATE:
        return create(request, file->fd);
    case FUSE_OPEN:
        return reply(request, (struct open_reply[]){pass_through(file)}, sizeof(struct open_reply));
    case FUSE_READDIR:
        return list(request, file->fd);
    case FUSE_SETATTR:
        utimensat(file->fd, "", NULL, AT_EMPTY_PATH);
        __attribute__((fallthrough));
    case FUSE_GETATTR:
        return reply(request, &(struct fuse_attr_out){FOR_EVER, .attr = attributes_of(file->fd)},
                     sizeof(struct fuse_attr_out));
    case FUSE_GETXATTR:
        return -ENODATA;
    case FUSE_FLUSH:
    case FUSE_RELEASE:
        return 0;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
        return REPLIED;
    default:
        return -ENOSYS;
    }
}

int main(int argc, char **argv)
{
    static _Alignas(4096) char bytes[FUSE_MIN_READ_BUFFER];
    if (argc != 4)
        errx(2, "usage: bench-fuse FOLDER MOUNT_POINT ro|rw");
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1 << 20, 1 << 20});
    files[FUSE_ROOT_ID].fd = open(argv[1], O_PATH);
    fuse_device = open(FUSE_DEVICE, O_RDWR);
    AUTO_FREE char *options =
        format_text("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", fuse_device);
    if (mount("bench", argv[2], "fuse", strcmp(argv[3], "ro") == 0 ? MS_RDONLY : 0, options) < 0)
        err(1, "cannot mount %s", argv[2]);
    close(STDOUT_FILENO);
    while (read(fuse_device, bytes, sizeof bytes) > 0) {
        const struct fuse_in_header *header = (const void *)bytes;
        int result = serve(&(struct request){.header = header, .body = header + 1}, &files[header->nodeid]);
        if (result <= 0)
            reply_result(header->unique, result);
    }
    return 0;
}
