/* The keyed hash that both sides use. Two rounds, so that no difference passes whatever the key. */
#pragma once

#include <linux/types.h>

#define SHARED_FUNCTION static inline __attribute__((always_inline))

/* The first eight bytes of a string, for comparing short names. */
#define WORD(text)                                                                                           \
    (((const union {                                                                                         \
         char bytes[8];                                                                                      \
         __u64 word;                                                                                         \
     }){text})                                                                                               \
         .word)

SHARED_FUNCTION __u64 hash_word(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93ULL;
    return hash ^ (hash >> 29);
}

#ifndef __bpf__
/* The kernel side reads a name in the same words: eight bytes each, the last padded with zeroes. */
SHARED_FUNCTION __u64 hash_bytes(__u64 key, const void *bytes, __u64 length)
{
    __u64 hash = key ^ length;
    for (__u64 done = 0; done < length; done += 8) {
        __u64 word = 0;
        if (length - done >= 8)
            __builtin_memcpy(&word, (const char *)bytes + done, 8);
        else
            __builtin_memcpy(&word, (const char *)bytes + done, length - done);
        hash = hash_word(hash, word);
    }
    return hash;
}
#endif
