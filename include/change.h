/* A change to a file, as either back end tells it to the saver, which keeps what `undo` needs. */
#pragma once

#include <linux/types.h>

/* It is stored in journals. All zeroes stands for no file. */
struct file_status {
    __u64 device; /* of its folder, since an overlay gives files devices of their own */
    __u64 inode;
    __u64 size;
    __s64 modified; /* nanoseconds since the epoch, as is the next */
    __s64 changed;
    __u32 mode;
    __u32 links;
    __u32 owner;
    __u32 group;
    __u64 space; /* what a copy would take, without its holes */
};

enum change_kind {
    /* These are told before they happen, and may then fail. */
    CHANGE_WRITE, /* it is about to be opened for writing */
    CHANGE_TRUNCATE,
    CHANGE_TIMES,
    CHANGE_MODE, /* or the owner, or an extended attribute */
    CHANGE_REMOVE,
    CHANGE_RENAME,
    CHANGE_EXCHANGE,
    CHANGE_LINK,
    CHANGE_MAKE, /* without opening it */

    /* These have happened. */
    CHANGE_CREATE, /* it is new, and open */
    CHANGE_OPEN,
    CHANGE_MAP, /* it can now be written after its close */
    CHANGE_CLOSE,
};

#define IS_IN_PLACE(kind) ((kind) <= CHANGE_MODE)
#define HAS_TWO_NAMES(kind) ((kind) >= CHANGE_RENAME && (kind) <= CHANGE_LINK)
