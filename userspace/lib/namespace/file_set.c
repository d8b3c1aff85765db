#include "lib/namespace/file_set.h"

#include "hash.h"

#define CELLS_PER_KEY 32

struct file_set *file_set_map(int fd)
{
    void *set = mmap(NULL, sizeof(struct file_set), PROT_READ | PROT_WRITE,
                     MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    return set == MAP_FAILED ? NULL : set;
}

uint64_t file_key(const struct identity *identity)
{
    return hash_word(hash_word(hash_word(0, identity->device), identity->inode), identity->birth) | 1ULL
                                                                                                        << 63;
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
