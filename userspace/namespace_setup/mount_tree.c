/*
 * The sandbox's mounts. The file server gives the whole tree. On top lies only what it cannot serve (/proc,
 * devices, shared memory), and the system's program folders, which are too busy to serve.
 */
#include <sys/mount.h>

#include "lib/namespace/fuse_protocol.h"
#include "lib/namespace/live_policy.h"
#include "lib/namespace/mount_plan.h"
#include "namespace_setup/setup.h"

#define SEALED (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define FOR_DEVICE (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

static bool set_number(int context, const char *key, unsigned number)
{
    AUTO_FREE char *value = format_text("%u", number);
    return fsconfig(context, FSCONFIG_SET_STRING, key, value, 0) == 0;
}

void tree_create(void)
{
    require(place(open(FUSE_DEVICE, O_RDWR | O_NONBLOCK), HELPER_DEVICE) &&
                place(open(FUSE_DEVICE, O_RDWR), HELPER_SECOND_DEVICE),
            "cannot open " FUSE_DEVICE);
    AUTO_CLOSE int context = fsopen("fuse", FSOPEN_CLOEXEC);
    struct statx status;
    require(context >= 0 && set_number(context, "fd", HELPER_DEVICE) &&
                set_number(context, "user_id", user.uid) && set_number(context, "group_id", user.gid) &&
                fsconfig(context, FSCONFIG_SET_STRING, "rootmode", "40000", 0) == 0 &&
                fsconfig(context, FSCONFIG_SET_STRING, "source", "agentguard", 0) == 0 &&
                fsconfig(context, FSCONFIG_SET_FLAG, "allow_other", NULL, 0) == 0 &&
                fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0 &&
                place(fsmount(context, 0, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV), HELPER_TREE) &&
                statx(HELPER_TREE, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0 &&
                ioctl(HELPER_SECOND_DEVICE, FUSE_DEV_IOC_CLONE, &(int){HELPER_DEVICE}) == 0,
            "cannot mount a FUSE filesystem");
    helper_shared->tree_device = identity_of(&status).device;
}

/* Until the last step, the tree is the current directory, and an absolute path is the host's. */
static bool bind_in(const char *source, const char *point, unsigned attributes)
{
    AUTO_CLOSE int copy = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | AT_SYMLINK_NOFOLLOW);
    struct mount_attr changes = {.attr_set = attributes};
    return copy >= 0 && mount_setattr(copy, "", AT_EMPTY_PATH, &changes, sizeof changes) == 0 &&
           move_mount(copy, "", AT_FDCWD, point + 1, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

static bool has_type(const char *path, mode_t type)
{
    struct stat status;
    return lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static bool add_program_folder(const char *folder)
{
    vector_foreach (mount, &rules_now()->mounts.list)
        if (path_within(mount->point, folder) && strcmp(mount->point, folder) != 0)
            return true;
    return !has_type(folder, S_IFDIR) || bind_in(folder, folder, SEALED);
}

static const struct file_state *state_of(const char *path)
{
    return files_state(rules_table(), files_locate(rules_table(), &rules_now()->mounts, path));
}

/*
 * A new instance numbers its terminals from zero, and keeps a name only while its other end is open. That end
 * passes to the system call server.
 */
static void create_terminal(const char *path)
{
    descriptor_list spare = {0};
    for (int fd = 0; fd >= 0 && access(path + 1, F_OK) < 0;) {
        fd = open("dev/pts/ptmx", O_RDWR | O_NOCTTY);
        vector_push(&spare, fd);
    }
    for (size_t i = 0; i + 1 < spare.count; i++)
        close(spare.items[i]);
    free(spare.items);
}

/* Never a disk, which holds every file. */
static bool add_device(const char *path)
{
    if ((state_of(path)->rights & (RIGHT_READ | RIGHT_WRITE)) != (RIGHT_READ | RIGHT_WRITE) ||
        !has_type(path, S_IFCHR) || strcmp(path, "/dev/pts/ptmx") == 0)
        return true;
    if (path_within(path, "/dev/pts"))
        create_terminal(path);
    return bind_in(strcmp(path, "/dev/ptmx") == 0 ? "dev/pts/ptmx" : path, path, FOR_DEVICE);
}

static bool add_devices(void)
{
    if (mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,mode=600,ptmxmode=666") < 0)
        return false;
    CLEANUP(globfree) glob_t found = {0};
    glob("/dev/{*,{pts,dri,net,snd,vfio,accel,input}/*,bus/usb/*/*}", GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!add_device(found.gl_pathv[i]))
            return false;
    /* Semaphores are linked and then mapped by both names, which would be two files to the server. */
    return !has_type("/dev/shm", S_IFDIR) || !(state_of("/dev/shm")->flags & FILE_TEMP_ROOT) ||
           path_within(rules_now()->compiled.workspace, "/dev/shm") ||
           mount("shm", "dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") == 0;
}

static bool add_proc(void)
{
    /* Uid 0 needs no capability to write to the kernel's settings. */
    if (mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | (user.uid ? 0 : MS_RDONLY), NULL) <
        0)
        return false;
    AUTO_STRINGS strings hidden = plan_hidden_in_proc(&rules_now()->compiled, user.uid == 0);
    vector_foreach (path, &hidden)
        if (has_type(*path, S_IFDIR) ? mount("hidden", *path + 1, "tmpfs", MS_RDONLY, "mode=0") < 0
                                     : !bind_in("/dev/null", *path, SEALED))
            return false;
    return true;
}

void tree_assemble(void)
{
    /* On top of "/" it hides nothing from this process, whose root stays the mount beneath. */
    require(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                move_mount(HELPER_TREE, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) == 0 &&
                fchdir(HELPER_TREE) == 0,
            "cannot mount the sandbox's tree");
    AUTO_STRINGS strings folders = plan_program_folders(&rules_now()->compiled);
    vector_foreach (folder, &folders)
        require(add_program_folder(*folder), "cannot mount the system's programs in the sandbox");
    require(add_devices(), "cannot mount the sandbox's /dev");
    require(add_proc(), "cannot mount the sandbox's /proc");
    require(syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 && chdir("/") == 0,
            "cannot make the sandbox's tree its root");
}
