/* Looks at what sandboxes have made in temp folders. The user names those, and one may hang, so root does
 * not. */
#include <linux/magic.h>

#include "lib/base/bpf_call.h"
#include "lib/compiled_policy/mounts.h"
#include "lib/namespace/file_set.h"
#include "lib/protocol/stored_claim.h"
#include "worker/jobs.h"

struct temp_folder {
    int fd;
    uint32_t device;
    uint64_t inode; /* zero on an overlay, whose numbers do not last */
};

static strings paths;
static VECTOR(struct temp_folder) folders;
static uint64_t owner;
static struct buffer file; /* what the supervisor had stored, or is to store */

static void open_folders(const struct job_input *input)
{
    static struct mounts mounts;
    mounts_read(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), &mounts);
    owner = json_get_number(input->arguments, "owner");
    json_to_strings(json_object_get(input->arguments, "folders"), SIZE_MAX, &paths);
    vector_foreach (path, &paths) {
        AUTO_FREE char *real = realpath(*path, NULL);
        const struct mount *mount = real ? mounts_find(&mounts, real) : NULL;
        int fd = mount ? open(real, O_DIRECTORY | O_CLOEXEC | (access(real, R_OK) ? O_PATH : O_RDONLY)) : -1;
        struct stat status;
        struct statfs filesystem;
        if (fd < 0)
            continue;
        bool numbered = fstatfs(fd, &filesystem) == 0 && filesystem.f_type != OVERLAYFS_SUPER_MAGIC &&
                        fstat(fd, &status) == 0;
        vector_push(&folders, (struct temp_folder){fd, mount->device, numbered ? status.st_ino : 0});
    }
}

/* Zero if it exists, -ENOENT if not, and -ESRCH if its folder is none that we can see. */
static int look_up(const struct temp_name *name, struct stored_claim *claim)
{
    int result = -ESRCH;
    vector_foreach (folder, &folders) {
        if (folder->device != name->folder_device || folder->inode != name->folder_inode ||
            !memchr(name->name, '\0', sizeof name->name))
            continue;
        /* A claim is made just before its file, under the folder's lock, for which a listing waits. */
        getdents64(folder->fd, &(struct dirent64){0}, 1);
        struct statx status;
        result = -ENOENT;
        if (statx(folder->fd, name->name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_INO | STATX_BTIME,
                  &status) == 0) {
            *claim = (struct stored_claim){*name, folder->inode ? status.stx_ino : 0, status.stx_btime};
            return 0;
        }
    }
    return result;
}

static bool list_claim(const void *name, const void *its_owner, void *forgets_missing)
{
    struct stored_claim claim;
    int result = *(const uint64_t *)its_owner == owner ? look_up(name, &claim) : -ESRCH;
    if (result == 0)
        buffer_add(&file, &claim, sizeof claim);
    return result == -ENOENT && *(bool *)forgets_missing;
}

int job_list_claims(struct job_input *input, struct error *)
{
    open_folders(input);
    map_sweep(WORKER_CHANNEL, list_claim, &(bool){strcmp(input->name, JOB_SWEEP_CLAIMS) == 0});
    return write_whole(WORKER_OUTPUT, file.data, file.length);
}

static bool is_unchanged(const struct stored_claim *claim)
{
    struct stored_claim now;
    return look_up(&claim->name, &now) == 0 && memcmp(&now, claim, sizeof now) == 0;
}

static int read_stored(const struct job_input *input)
{
    open_folders(input);
    return read_descriptor(WORKER_FILE, CLAIMS_FILE_MAX, &file);
}

int job_restore_claims(struct job_input *input, struct error *)
{
    TRY(read_stored(input));
    const struct stored_claim *claims = (const void *)file.data;
    /* Claimed first, so that the kernel sees whoever takes the name after the check. */
    for (size_t i = 0; i < file.length / sizeof *claims; i++)
        if (map_update(WORKER_CHANNEL, &claims[i].name, &owner, BPF_NOEXIST) == 0 &&
            !is_unchanged(&claims[i]))
            map_delete(WORKER_CHANNEL, &claims[i].name);
    return 0;
}

int job_check_claims(struct job_input *input, struct error *)
{
    TRY(read_stored(input));
    const struct stored_claim *claims = (const void *)file.data;
    for (size_t i = 0; i < file.length / sizeof *claims; i++)
        if (is_unchanged(&claims[i]))
            return 0;
    return -ENOENT;
}

/* True too if the folder cannot be listed, since then it may. */
static bool holds_member(const char *folder, const struct file_set *set)
{
    AUTO_CLOSEDIR DIR *listing = opendir(folder);
    if (!listing)
        return errno != ENOENT && errno != ENOTDIR;
    struct statx status;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (read_status(dirfd(listing), entry->d_name, &status) < 0)
            continue;
        struct identity identity = identity_of(&status);
        if (file_set_has(set, file_key(&identity)))
            return true;
    }
    return false;
}

int job_check_file_set(struct job_input *input, struct error *)
{
    TRY(read_stored(input));
    vector_foreach (path, &paths)
        if (file.length == sizeof(struct file_set) && holds_member(*path, (const void *)file.data))
            return 0;
    return -ENOENT;
}
