#include "lib/base/intern.h"

#include "hash.h"

#define HASH_KEY 0x243f6a8885a308d3ULL

static uint32_t *find_cell(const struct interner *interner, uint64_t hash, const void *key, size_t size)
{
    for (uint64_t probe = hash;; probe++) {
        uint32_t *cell = &interner->cells[probe & (interner->cell_count - 1)];
        if (!*cell)
            return cell;
        const struct interned *entry = &interner->entries.items[*cell - 1];
        if (entry->hash == hash && entry->size == size &&
            (size == 0 || memcmp(interner->bytes.data + entry->offset, key, size) == 0))
            return cell;
    }
}

static void grow(struct interner *interner)
{
    free(interner->cells);
    interner->cell_count = interner->cell_count ? 4 * interner->cell_count : 256;
    interner->cells = allocate(interner->cell_count, sizeof *interner->cells);
    for (uint32_t number = 0; number < interner->entries.count; number++) {
        uint64_t probe = interner->entries.items[number].hash;
        while (interner->cells[probe & (interner->cell_count - 1)])
            probe++;
        interner->cells[probe & (interner->cell_count - 1)] = number + 1;
    }
}

uint32_t intern(struct interner *interner, const void *key, size_t size)
{
    if (2 * interner->entries.count >= interner->cell_count)
        grow(interner);
    uint64_t hash = hash_bytes(HASH_KEY, key, size);
    uint32_t *cell = find_cell(interner, hash, key, size);
    if (!*cell) {
        static const char zeroes[8];
        vector_push(&interner->entries, (struct interned){hash, interner->bytes.length, size});
        if (size)
            buffer_add(&interner->bytes, key, size);
        buffer_add(&interner->bytes, zeroes, 8 - size % 8);
        *cell = interner->entries.count;
    }
    return *cell - 1;
}

uint32_t intern_find(const struct interner *interner, const void *key, size_t size)
{
    if (!interner->cells)
        return NOT_INTERNED;
    return *find_cell(interner, hash_bytes(HASH_KEY, key, size), key, size) - 1;
}

const void *intern_key(const struct interner *interner, uint32_t number, size_t *size)
{
    const struct interned *entry = &interner->entries.items[number];
    if (size)
        *size = entry->size;
    return interner->bytes.data + entry->offset;
}

void interner_clear(struct interner *interner)
{
    free(interner->entries.items);
    free(interner->cells);
    buffer_free(&interner->bytes);
    *interner = (struct interner){0};
}

void numbers_insert(numbers *set, uint32_t number)
{
    size_t place = set->count;
    while (place > 0 && set->items[place - 1] > number)
        place--;
    if (place > 0 && set->items[place - 1] == number)
        return;
    vector_push(set, number);
    for (size_t moved = set->count - 1; moved > place; moved--)
        set->items[moved] = set->items[moved - 1];
    set->items[place] = number;
}
