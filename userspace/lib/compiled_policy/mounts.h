/* A mount table: how a place in a filesystem, which is what the kernel judges, relates to a path. */
#pragma once

#include "lib/base/base.h"

struct mount {
    uint32_t device;   /* in the kernel's own encoding */
    const char *root;  /* inside the filesystem; "" for its top */
    const char *point; /* "" for "/" */
    const char *type;
    size_t root_length;
};

struct mounts {
    VECTOR(struct mount) list;
    char *text;
};

/* Takes the text of /proc/PID/mountinfo. Lines that make no sense are left out. */
void mounts_parse(struct blob mountinfo, struct mounts *mounts);
/* The same, from the start of that file, which is open. */
void mounts_read(int mountinfo, struct mounts *mounts);
void mounts_clear(struct mounts *mounts);

/* The mount that holds a real path, or NULL. */
const struct mount *mounts_find(const struct mounts *mounts, const char *path);
/* Adds the path of a place. If no mount shows it, adds the place as it is and returns false. */
bool mounts_add_path(const struct mounts *mounts, uint32_t device, const char *place, size_t length,
                     struct buffer *path);
