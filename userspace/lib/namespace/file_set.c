#include "lib/namespace/file_set.h"

#include <sys/sysmacros.h>

#include "hash.h"
#include "lib/events/event.h"

#define CELLS_PER_KEY 32

int read_status(int fd, const char *name, struct statx *status)
{
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
    return statx(fd, name, flags, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, status) < 0 ? -errno : 0;
}

uint64_t file_time(struct statx_timestamp time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

struct identity identity_of(const struct statx *status)
{
    return (struct identity){
        .device = makedev(status->stx_dev_major, status->stx_dev_minor),
        .inode = status->stx_ino,
        .mount = status->stx_mnt_id,
        .birth = status->stx_mask & STATX_BTIME ? file_time(status->stx_btime) : 0,
    };
}

uint64_t file_key(const struct identity *identity)
{
    uint64_t hash = hash_word(hash_word(0, identity->device), identity->inode);
    return hash_word(hash, identity->birth) | 1ULL << 63;
}

static size_t cell_of(uint64_t key, size_t attempt)
{
    return (key + attempt) % FILE_SET_CELLS;
}

static bool swap(uint64_t *cell, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(cell, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

bool file_set_has(const struct file_set *set, uint64_t key)
{
    for (size_t attempt = 0; attempt < CELLS_PER_KEY; attempt++)
        if (__atomic_load_n(&set->cells[cell_of(key, attempt)], __ATOMIC_SEQ_CST) == key)
            return true;
    return false;
}

bool file_set_add(struct file_set *set, uint64_t key)
{
    if (file_set_has(set, key))
        return false;
    for (size_t attempt = 0; attempt < CELLS_PER_KEY; attempt++)
        if (swap(&set->cells[cell_of(key, attempt)], 0, key))
            return true;
    __atomic_store_n(&set->cells[cell_of(key, (key >> 32) % CELLS_PER_KEY)], key, __ATOMIC_SEQ_CST);
    return true;
}

void file_set_remove(struct file_set *set, uint64_t key)
{
    for (size_t attempt = 0; attempt < CELLS_PER_KEY; attempt++)
        swap(&set->cells[cell_of(key, attempt)], key, 0);
}
