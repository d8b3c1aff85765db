#include "fileserver/fuse/volumes.h"

#include "fileserver/thread.h"

static const struct {
    enum volume_kind kind;
    const char *types;
} kinds[] = {
    {VOLUME_LOCAL, " ext2 ext3 ext4 xfs btrfs f2fs zfs bcachefs tmpfs ramfs rootfs devtmpfs squashfs erofs "},
    {VOLUME_LAYERED, " overlay "},
    {VOLUME_KERNEL, " sysfs cgroup cgroup2 bpf securityfs debugfs tracefs configfs efivarfs pstore selinuxfs "
                    "fusectl binfmt_misc mqueue devpts resctrl "},
    {VOLUME_PROCESSES, " proc nsfs "},
};

static enum volume_kind kind_of(const char *type)
{
    AUTO_FREE char *word = format_text(" %s ", type);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strstr(kinds[i].types, word))
            return kinds[i].kind;
    return VOLUME_REMOTE;
}

struct volume *volume_at(const char *point, enum volume_kind *kind)
{
    CLEANUP(mounts_clear) struct mounts mounts;
    thread_mounts(getpid(), &mounts);
    const struct mount *mount = mounts_find(&mounts, point);
    if (mount && strcmp(*mount->point ? mount->point : "/", point) != 0)
        mount = NULL;
    struct volume *volume = allocate(1, sizeof *volume);
    *volume = (struct volume){
        .device = mount ? mount->device : 0,
        .root = copy_text(mount ? mount->root : ""),
        .type = copy_text(mount ? mount->type : ""),
    };
    *kind = mount ? kind_of(mount->type) : VOLUME_PROCESSES;
    return volume;
}

void volume_free(struct volume *volume)
{
    if (!volume)
        return;
    free(volume->root);
    free(volume->type);
    free(volume);
}
