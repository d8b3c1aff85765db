#pragma once

#include <sha2.h>

/* The digest in hex, which lasts until the end of the block. */
#define SHA256_HEX(bytes, size)                                                                              \
    SHA256Data((const uint8_t *)(bytes), size, (char[SHA256_DIGEST_STRING_LENGTH]){0})
