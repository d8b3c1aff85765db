#include "fileserver/thread.h"

#include <linux/magic.h>
#include <sys/pidfd.h>

#include "fileserver/system.h"
#include "lib/namespace/live_policy.h"

#define PROC_FILE_MAX (16 << 20)
#define LINKS_MAX 40
#define SLEEP_TRIES 100
#define SLEEP_MICROSECONDS 1000
#define PAGE_BYTES_MIN 4096

static void read_proc(pid_t thread, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = format_text("/proc/%d/%s", thread, name);
    read_regular_file(path, PROC_FILE_MAX, text);
    buffer_add(text, "", 0);
}

/* One of a status line's numbers, or zero if it has fewer. */
static uint32_t field(const struct buffer *status, const char *label, int column)
{
    char *at = strstr(status->data, label);
    uint32_t number = 0;
    for (at = at ? at + strlen(label) : NULL; at && *at == '\t' && column >= 0; column--)
        number = strtoul(at, &at, 10);
    return column < 0 ? number : 0;
}

struct actor thread_actor(pid_t thread)
{
    AUTO_BUFFER struct buffer status = {0};
    read_proc(thread, "status", &status);
    return (struct actor){field(&status, "\nTgid:", 0) ?: (uint32_t)thread, thread,
                          field(&status, "\nPPid:", 0), getuid()};
}

bool thread_has_own_group(pid_t thread)
{
    AUTO_BUFFER struct buffer status = {0};
    read_proc(thread, "status", &status);
    return field(&status, "\nNSpgid:", 1) != 0;
}

bool thread_is_nested(pid_t thread)
{
    AUTO_FREE char *path = format_text("/proc/%d/ns/user", thread);
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino != helper_shared->user_namespace;
}

static long current_call(pid_t thread)
{
    AUTO_BUFFER struct buffer call = {0};
    /* It may have sent its request, and not yet gone to sleep. */
    for (int attempt = 0; attempt < SLEEP_TRIES && (attempt == 0 || *call.data == 'r'); attempt++) {
        if (attempt > 0)
            usleep(SLEEP_MICROSECONDS);
        buffer_cut(&call, 0);
        read_proc(thread, "syscall", &call);
    }
    return call.length ? strtol(call.data, NULL, 10) : -1;
}

bool thread_reads_link(pid_t thread)
{
    long number = current_call(thread);
#ifdef SYS_readlink
    if (number == SYS_readlink)
        return true;
#endif
    return number == SYS_readlinkat;
}

bool thread_only_looks(pid_t thread)
{
    long number = current_call(thread);
#ifdef SYS_stat
    if (number == SYS_stat || number == SYS_lstat || number == SYS_access)
        return true;
#endif
    return number == SYS_newfstatat || number == SYS_statx || number == SYS_faccessat ||
           number == SYS_faccessat2;
}

void thread_mounts(pid_t thread, struct mounts *mounts)
{
    AUTO_BUFFER struct buffer text = {0};
    read_proc(thread, "mountinfo", &text);
    mounts_parse((struct blob){text.data, text.length}, mounts);
}

void thread_arguments(pid_t thread, struct buffer *arguments)
{
    read_proc(thread, "cmdline", arguments);
}

char *thread_link(pid_t thread, const char *name)
{
    AUTO_FREE char *path = format_text("/proc/%d/%s", thread, name);
    return read_link(AT_FDCWD, path);
}

int thread_read(pid_t thread, uint64_t address, void *bytes, size_t size)
{
    ssize_t length = process_vm_readv(thread, &(struct iovec){bytes, size}, 1,
                                      &(struct iovec){(void *)address, size}, 1, 0);
    return length < 0 ? -errno : (size_t)length == size ? 0 : -EFAULT;
}

int thread_write(pid_t thread, uint64_t address, const void *bytes, size_t size)
{
    ssize_t length = process_vm_writev(thread, &(struct iovec){(void *)bytes, size}, 1,
                                       &(struct iovec){(void *)address, size}, 1, 0);
    return length < 0 ? -errno : (size_t)length == size ? 0 : -EFAULT;
}

int thread_read_text(pid_t thread, uint64_t address, size_t most, struct buffer *text)
{
    for (size_t done = 0; done < most;) {
        size_t size = PAGE_BYTES_MIN - (address + done) % PAGE_BYTES_MIN;
        char *room = buffer_room(text, size);
        TRY(thread_read(thread, address + done, room, size));
        size_t length = strnlen(room, size);
        buffer_cut(text, text->length + length + (length < size));
        if (length < size)
            return 0;
        done += size;
    }
    return -E2BIG;
}

int thread_copy_descriptor(pid_t thread, int fd)
{
    AUTO_CLOSE int process = pidfd_open((pid_t)thread_actor(thread).pid, 0);
    int copy = process < 0 ? -1 : pidfd_getfd(process, fd, 0);
    return copy < 0 ? -errno : copy;
}

static int open_own(pid_t thread, const char *name)
{
    AUTO_FREE char *path = format_text("/proc/%d/%s", thread, name);
    return open(path, O_PATH | O_CLOEXEC);
}

int thread_open_program(pid_t thread)
{
    return open_own(thread, "exe");
}

static bool is_in_proc(int fd)
{
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

static bool is_same_place(int fd, int other)
{
    struct statx a, b;
    return read_status(fd, "", &a) == 0 && read_status(other, "", &b) == 0 && a.stx_ino == b.stx_ino &&
           a.stx_mnt_id == b.stx_mnt_id;
}

/* The kernel would follow a link from the helper's root, and the sandbox's /proc knows no "self" for us. */
struct search {
    pid_t thread;
    int root;
    int at;
    char *rest;
    int links;
};

static void search_end(struct search *search)
{
    close_descriptor(&search->root);
    close_descriptor(&search->at);
    free(search->rest);
}

static int move_to(struct search *search, int fd)
{
    TRY(result_of(fd));
    close_descriptor(&search->at);
    search->at = fd;
    return 0;
}

static int follow_link(struct search *search, int link, const char *name)
{
    if (++search->links > LINKS_MAX)
        return -ELOOP;
    if (is_in_proc(link)) {
        bool own = strcmp(name, "self") == 0 || strcmp(name, "thread-self") == 0;
        return move_to(search,
                       own ? open_own(search->thread, ".") : openat(search->at, name, O_PATH | O_CLOEXEC));
    }
    AUTO_FREE char *target = read_link(link, "");
    if (!target)
        return -errno;
    free(TAKE(search->rest, format_text("%s/%s", target, search->rest)));
    return *target == '/' ? move_to(search, fcntl(search->root, F_DUPFD_CLOEXEC, 0)) : 0;
}

static int take_step(struct search *search)
{
    const char *start = search->rest + strspn(search->rest, "/");
    AUTO_FREE char *name = format_text("%.*s", (int)strcspn(start, "/"), start);
    memmove(search->rest, start + strlen(name), strlen(start + strlen(name)) + 1);
    if (!*name || (strcmp(name, "..") == 0 && is_same_place(search->at, search->root)))
        return 0;
    AUTO_CLOSE int next = open_name(search->at, name);
    struct statx status;
    TRY(next < 0 ? next
                 : result_of(statx(next, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status)));
    return S_ISLNK(status.stx_mode) ? follow_link(search, next, name) : move_to(search, TAKE(next, -1));
}

int thread_open(pid_t thread, int folder, const char *path)
{
    AUTO_FREE char *start = *path == '/'         ? copy_text("root")
                            : folder == AT_FDCWD ? copy_text("cwd")
                                                 : format_text("fd/%d", folder);
    CLEANUP(search_end) struct search search = {thread, .at = -1, .rest = copy_text(path)};
    TRY(result_of(search.root = open_own(thread, "root")));
    TRY(move_to(&search, open_own(thread, start)));
    while (*search.rest)
        TRY(take_step(&search));
    return TAKE(search.at, -1);
}

bool is_same_file(int fd, const char *host_path)
{
    struct statx inside, outside;
    AUTO_CLOSE int found = open_exactly(host_path);
    if (found < 0 || read_status(found, "", &outside) < 0 || read_status(fd, "", &inside) < 0)
        return false;
    struct identity a = identity_of(&inside), b = identity_of(&outside);
    return a.device == helper_shared->tree_device ? a.inode == inode_number(b.device, b.inode)
                                                  : a.device == b.device && a.inode == b.inode;
}

/* The sandbox's version of such a file may lie in the store. */
static bool may_be_aside(int fd, const char *path)
{
    struct statx inside;
    return read_status(fd, "", &inside) == 0 && inside.stx_nlink &&
           identity_of(&inside).device == helper_shared->tree_device &&
           files_state(rules_table(), files_locate(rules_table(), &rules_now()->mounts, path))->review &
               REVIEW_CONTENT;
}

char *thread_host_path(pid_t thread, int fd)
{
    AUTO_FREE char *seen = read_link(AT_FDCWD, DESCRIPTOR_PATH(fd));
    if (!seen || *seen != '/')
        return NULL;
    if (is_same_file(fd, seen))
        return TAKE(seen, NULL);

    AUTO_BUFFER struct buffer place = {0}, path = {0};
    CLEANUP(mounts_clear) struct mounts mounts;
    thread_mounts(thread, &mounts);
    const struct mount *mount = mounts_find(&mounts, seen);
    if (!mount)
        return NULL;
    /* A place in the served tree is a path on the host already, and no mount of the host has its device. */
    buffer_format(&place, "%s%s", mount->root, seen + strlen(mount->point));
    mounts_add_path(&rules_now()->mounts, mount->device, place.data, place.length, &path);
    return is_same_file(fd, path.data) || (path.data && may_be_aside(fd, path.data)) ? TAKE(path.data, NULL)
                                                                                     : NULL;
}
