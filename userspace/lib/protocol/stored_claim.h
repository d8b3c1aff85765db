/* An entry of the file that keeps, between runs on BPF-LSM, the names that a sandbox made in temp folders. */
#pragma once

#include "lib/base/base.h"
#include "maps.h"

#define CLAIMS_FILE_MAX (32 << 20)

/* The name is claimed again only if it still leads to the same file. */
struct stored_claim {
    struct temp_name name;
    uint64_t inode;
    struct statx_timestamp birth;
};
