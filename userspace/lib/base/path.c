#include "lib/base/base.h"

#include <ftw.h>
#include <linux/openat2.h>

bool path_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

char *path_from(const char *folder, const char *path)
{
    if (path[0] == '/')
        return copy_text(path);
    return format_text("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}

char *find_program(const char *name, const char *search_path, const char *directory)
{
    if (strchr(name, '/'))
        return path_from(directory, name);
    AUTO_FREE char *folders = copy_text(search_path);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *absolute = path_from(directory, *folder ? folder : ".");
        AUTO_FREE char *path = path_from(absolute, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return TAKE(path, NULL);
    }
    return NULL;
}

static char *resolve_links(const char *path, int *links_left)
{
    char *real = realpath(path, NULL);
    const char *name = strrchr(path, '/');
    if (real || !name)
        return real ?: copy_text(path);
    AUTO_FREE char *above = format_text("%.*s", name == path ? 1 : (int)(name - path), path);
    AUTO_FREE char *folder = resolve_links(above, links_left);
    if (strcmp(name, "/..") == 0)
        strrchr(folder, '/')[strrchr(folder, '/') == folder] = '\0';
    if (strcmp(name, "/..") == 0 || strcmp(name, "/.") == 0 || !name[1])
        return TAKE(folder, NULL);

    AUTO_FREE char *joined = format_text("%s%s", folder[1] ? folder : "", name);
    AUTO_FREE char *link = allocate(PATH_MAX, 1);
    if (readlink(joined, link, PATH_MAX - 1) < 0 || --*links_left < 0)
        return TAKE(joined, NULL);
    AUTO_FREE char *onward = path_from(folder, link);
    return resolve_links(onward, links_left);
}

char *resolve_path(const char *path)
{
    return strlen(path) < PATH_MAX ? resolve_links(path, &(int){MAXSYMLINKS}) : copy_text(path);
}

char *read_link(int folder, const char *path)
{
    char text[PATH_MAX] = "";
    return readlinkat(folder, path, text, sizeof text - 1) < 0 ? NULL : copy_text(text);
}

bool is_one_file(const char *path, const char *other)
{
    struct stat one, two;
    return stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int remove_tree(const char *path)
{
    return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT ? -errno : 0;
}

int make_folders(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT)
        return -errno;
    AUTO_FREE char *parent = copy_text(path);
    char *slash = strrchr(parent, '/');
    if (!slash || slash == parent)
        return -ENOENT;
    *slash = '\0';
    TRY(make_folders(parent, mode));
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

int read_descriptor(int fd, size_t most, struct buffer *content)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    for (size_t total = 0; total <= most;) {
        size_t room = BUFSIZ + (total ? 0 : MIN((size_t)status.st_size, most));
        ssize_t got = read(fd, buffer_room(content, room), room);
        if (got < 0)
            return -errno;
        buffer_cut(content, content->length + got);
        if (got == 0)
            return 0;
        total += got;
    }
    return -EFBIG;
}

#define READING (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

int read_regular_file(const char *path, size_t most, struct buffer *content)
{
    AUTO_CLOSE int fd = open(path, READING);
    return read_descriptor(fd, most, content);
}

static int host_root = AT_FDCWD;

void set_host_root(int root)
{
    host_root = root;
}

bool has_host_root(void)
{
    return host_root != AT_FDCWD;
}

int open_on_host(const char *path, int flags)
{
    struct open_how how = {.flags = flags, .resolve = RESOLVE_IN_ROOT};
    return host_root == AT_FDCWD ? open(path, flags)
                                 : (int)syscall(SYS_openat2, host_root, path, &how, sizeof how);
}

int read_host_file(const char *path, size_t most, struct buffer *content)
{
    AUTO_CLOSE int fd = open_on_host(path, READING);
    return read_descriptor(fd, most, content);
}

int lstat_host(const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = open_on_host(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -1 : fstat(fd, status);
}

char *path_folder(const char *path)
{
    return format_text("%.*s", (int)(strrchr(path, '/') - path), path);
}

const char *descriptor_path(char path[32], int fd)
{
    snprintf(path, 32, "/proc/self/fd/%d", fd);
    return path;
}

int write_whole(int fd, const void *bytes, size_t length)
{
    for (size_t sent = 0; sent < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + sent, length - sent));
        if (written < 0)
            return -errno;
        sent += (size_t)written;
    }
    return 0;
}

strings glob_paths(const char *format, ...)
{
    char pattern[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pattern, sizeof pattern, format, arguments);
    va_end(arguments);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    strings paths = strings_copy(&(strings){found.gl_pathv, found.gl_pathc, 0});
    globfree(&found);
    return paths;
}

strings folder_names(int at, const char *path)
{
    strings names = {0};
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!words_have(WORDS(".", ".."), entry->d_name))
            vector_push(&names, copy_text(entry->d_name));
    return names;
}

int replace_file(const char *path, const void *bytes, size_t length, mode_t mode)
{
    AUTO_FREE char *folder = path_folder(path), *draft = format_text("%s/.draft-XXXXXX", folder);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (fchmod(fd, mode) == 0 && write_whole(fd, bytes, length) == 0 && fsync(fd) == 0 &&
        rename(draft, path) == 0)
        return 0;
    int result = -errno;
    unlink(draft);
    return result;
}
