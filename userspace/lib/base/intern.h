/* Numbers byte strings from zero, in the order in which they are first seen. All zeroes is the empty one. */
#pragma once

#include "lib/base/base.h"

#define NOT_INTERNED UINT32_MAX

struct interned {
    uint64_t hash;
    uint32_t offset;
    uint32_t size;
};

struct interner {
    VECTOR(struct interned) entries;
    struct buffer bytes;
    uint32_t *cells; /* each an entry's number plus one */
    uint32_t cell_count;
};

/* A new string gets the number `entries.count - 1`. `key` must not point into the interner. */
uint32_t intern(struct interner *interner, const void *key, size_t size);
uint32_t intern_find(const struct interner *interner, const void *key, size_t size);
/* Aligned for any integer, followed by a NUL, and valid until the next string is added. */
const void *intern_key(const struct interner *interner, uint32_t number, size_t *size);
void interner_clear(struct interner *interner);

typedef VECTOR(uint32_t) numbers;
/* Keeps the set sorted, so that equal sets are equal byte strings. */
void numbers_insert(numbers *set, uint32_t number);

/* The same. Most numbers come in order, and compiling a policy adds very many. */
static inline void numbers_add(numbers *set, uint32_t number)
{
    if (set->count < set->capacity && (!set->count || set->items[set->count - 1] < number))
        set->items[set->count++] = number;
    else
        numbers_insert(set, number);
}
