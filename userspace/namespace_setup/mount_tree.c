#include "namespace_setup/mount_tree.h"

#include <sys/mount.h>

#include "lib/namespace/helper.h"
#include "lib/namespace/live_policy.h"

#define READING (RIGHT_READ | RIGHT_LIST)
#define SEALED (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define FOR_DEVICE (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)
#define TERMINALS "/dev/pts/"

/* Only what packages fill: a socket or a `.env` here would be out of the server's sight. */
static const char *const PROGRAM_FOLDERS[] = {
    "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include",
};

int tree_create(const struct user *user, int *device, struct error *error)
{
    *device = open(FUSE_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (*device < 0)
        return fail_system(error, errno, "cannot open " FUSE_DEVICE);
    const struct {
        const char *key;
        unsigned value;
    } options[] = {{"fd", *device}, {"user_id", user->uid}, {"group_id", user->gid}};
    AUTO_CLOSE int context = fsopen("fuse", FSOPEN_CLOEXEC);
    bool made = context >= 0;
    for (size_t i = 0; made && i < COUNT_OF(options); i++) {
        AUTO_FREE char *value = format_text("%u", options[i].value);
        made = fsconfig(context, FSCONFIG_SET_STRING, options[i].key, value, 0) == 0;
    }
    made = made && fsconfig(context, FSCONFIG_SET_STRING, "rootmode", "40000", 0) == 0 &&
           fsconfig(context, FSCONFIG_SET_STRING, "source", "agentguard", 0) == 0 &&
           fsconfig(context, FSCONFIG_SET_FLAG, "allow_other", NULL, 0) == 0 &&
           fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0;
    int tree = made ? fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV) : -1;
    struct statx status;
    if (tree < 0 || statx(tree, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
        return fail_system(error, errno, "cannot mount a FUSE filesystem");
    helper_shared->tree_device = identity_of(&status).device;
    return tree;
}

static bool is_only_read(const struct file_state *state, const struct compiled_policy *compiled)
{
    bool built_in_secret = !(state->flags & FILE_SECRET) || state->read_rule >= compiled->origins.count ||
                           strcmp(compiled->origins.items[state->read_rule], "builtin:dotenv") == 0;
    return (state->owned_rights & (READING | RIGHT_WRITE | RIGHT_CHANGE)) == READING && built_in_secret;
}

/* Whether everything that is or could be beneath the folder may be read, and nothing changed. */
static bool may_bind(const struct compiled_policy *compiled, const char *folder)
{
    CLEANUP(mounts_clear) struct mounts mounts;
    mounts_parse(compiled->mounts, &mounts);
    numbers states = {0};
    files_reach(compiled->files, files_locate(compiled->files, &mounts, folder), &states);
    bool uniform = true;
    vector_foreach (state, &states)
        uniform = uniform && is_only_read(files_state(compiled->files, *state), compiled);
    free(states.items);
    return uniform;
}

static const char *denied_in_proc(const struct compiled_policy *compiled, const char *path)
{
    uint32_t top = files_root(compiled->files, PSEUDO_DEVICE(ROOT_PROC));
    const struct file_state *state =
        files_state(compiled->files, files_walk(compiled->files, top, path + strlen("/proc")));
    if (state->owned_rights & READING)
        return NULL;
    return state->read_rule < compiled->origins.count ? compiled->origins.items[state->read_rule]
                                                      : "builtin:";
}

static void find_paths(const char *pattern, strings *paths)
{
    glob_t found = {0};
    glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        vector_push(paths, copy_text(found.gl_pathv[i]));
    globfree(&found);
}

/*
 * A covered entry keeps a nested sandbox from mounting a /proc of its own. So what every user may read stays,
 * unless a policy denies it by name. Uid 0 could read far more.
 */
static void find_hidden_in_proc(const struct compiled_policy *compiled, bool for_root, strings *hidden)
{
    CLEANUP(strings_clear) strings entries = {0};
    find_paths("/proc/[a-z]*", &entries);
    vector_foreach (path, &entries) {
        const char *origin = denied_in_proc(compiled, *path);
        struct stat status;
        if (origin && (for_root || strncmp(origin, "builtin:", strlen("builtin:")) != 0) &&
            strcmp(*path, "/proc/sys") != 0 && lstat(*path, &status) == 0 && !S_ISLNK(status.st_mode))
            vector_push(hidden, copy_text(*path));
    }
}

int tree_check_change(const struct compiled_policy *old, const struct compiled_policy *new,
                      struct error *error)
{
    const char *fixed = NULL;
    for (size_t i = 0; i < COUNT_OF(PROGRAM_FOLDERS); i++)
        if (may_bind(old, PROGRAM_FOLDERS[i]) && !may_bind(new, PROGRAM_FOLDERS[i]))
            fixed = PROGRAM_FOLDERS[i];
    if (files_header(new->files)->unexpected == UNEXPECTED_DENY &&
        files_header(old->files)->unexpected != UNEXPECTED_DENY)
        fixed = "unexpected programs";
    CLEANUP(strings_clear) strings before = {0}, after = {0};
    find_hidden_in_proc(old, false, &before);
    find_hidden_in_proc(new, false, &after);
    vector_foreach (path, &after)
        if (!strings_have(&before, *path))
            fixed = *path;
    return fixed ? fail(error, ENOTSUP,
                        "the namespace back end cannot change the rules for %s in a running sandbox; start "
                        "it again",
                        fixed)
                 : 0;
}

/* Until the last step, the tree is the current directory, and an absolute path is the host's. */
static int bind_in(const char *source, const char *point, unsigned attributes)
{
    AUTO_CLOSE int copy =
        open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
    struct mount_attr changes = {.attr_set = attributes};
    return copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &changes, sizeof changes) < 0 ||
                   move_mount(copy, "", AT_FDCWD, point + 1, MOVE_MOUNT_F_EMPTY_PATH) < 0
               ? -errno
               : 0;
}

static bool has_type(const char *path, mode_t type)
{
    struct stat status;
    return lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static bool has_mounts_beneath(const char *folder)
{
    vector_foreach (mount, &rules_now()->mounts.list)
        if (path_within(mount->point, folder) && strcmp(mount->point, folder) != 0)
            return true;
    return false;
}

static int add_program_folders(void)
{
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(PROGRAM_FOLDERS) && result == 0; i++) {
        const char *folder = PROGRAM_FOLDERS[i];
        if (has_type(folder, S_IFDIR) && !has_mounts_beneath(folder) &&
            may_bind(&rules_now()->compiled, folder))
            result = bind_in(folder, folder, SEALED);
    }
    return result;
}

static const struct file_state *state_of(const char *path)
{
    return files_state(rules_table(), files_locate(rules_table(), &rules_now()->mounts, path));
}

/* A new instance numbers its terminals from zero, and keeps a name only while its other end is open. */
static int add_terminal(const char *path)
{
    descriptor_list spare = {0};
    for (int fd = 0; fd >= 0 && access(path + 1, F_OK) < 0;) {
        fd = open("dev/pts/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
        vector_push(&spare, fd);
    }
    for (size_t i = 0; i + 1 < spare.count; i++)
        close(spare.items[i]);
    free(spare.items);
    return bind_in(path, path, FOR_DEVICE);
}

/* Never a disk, which holds every file. */
static int add_device(const char *path)
{
    if ((state_of(path)->rights & (RIGHT_READ | RIGHT_WRITE)) != (RIGHT_READ | RIGHT_WRITE) ||
        !has_type(path, S_IFCHR) || strcmp(path, TERMINALS "ptmx") == 0)
        return 0;
    if (strcmp(path, "/dev/ptmx") == 0)
        return bind_in("dev/pts/ptmx", path, FOR_DEVICE);
    return path_within(path, "/dev/pts") ? add_terminal(path) : bind_in(path, path, FOR_DEVICE);
}

static int add_devices(void)
{
    if (mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,mode=600,ptmxmode=666") < 0)
        return -errno;
    CLEANUP(strings_clear) strings paths = {0};
    find_paths("/dev/{*,{pts,dri,net,snd,vfio,accel,input}/*,bus/usb/*/*}", &paths);
    int result = 0;
    vector_foreach (path, &paths)
        result = result ?: add_device(*path);
    return result;
}

/* Semaphores are linked and then mapped by both names, which would be two files to the server. */
static int add_shared_memory(void)
{
    if (!has_type("/dev/shm", S_IFDIR) || !(state_of("/dev/shm")->flags & FILE_TEMP_ROOT) ||
        path_within(rules_now()->compiled.workspace, "/dev/shm"))
        return 0;
    return mount("shm", "dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") < 0 ? -errno : 0;
}

static int hide(const char *path)
{
    if (!has_type(path, S_IFDIR))
        return bind_in("/dev/null", path, SEALED);
    return mount("hidden", path + 1, "tmpfs", MS_RDONLY, "mode=0") < 0 ? -errno : 0;
}

static int add_proc(const struct user *user)
{
    /* Uid 0 needs no capability to write to the kernel's settings. */
    if (mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | (user->uid ? 0 : MS_RDONLY), NULL) <
        0)
        return -errno;
    CLEANUP(strings_clear) strings hidden = {0};
    find_hidden_in_proc(&rules_now()->compiled, user->uid == 0, &hidden);
    int result = 0;
    vector_foreach (path, &hidden)
        result = result ?: hide(*path);
    return result;
}

int tree_assemble(const struct user *user, int tree, struct error *error)
{
    /* On top of "/" it hides nothing from this process, whose root stays the mount beneath. */
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        move_mount(tree, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 || fchdir(tree) < 0)
        return fail_system(error, errno, "cannot mount the sandbox's tree");
    int result = add_program_folders();
    if (result < 0)
        return fail_system(error, result, "cannot mount the system's programs in the sandbox");
    result = add_devices() ?: add_shared_memory();
    if (result < 0)
        return fail_system(error, result, "cannot mount the sandbox's /dev");
    result = add_proc(user);
    if (result < 0)
        return fail_system(error, result, "cannot mount the sandbox's /proc");
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return fail_system(error, errno, "cannot make the sandbox's tree its root");
    return 0;
}
