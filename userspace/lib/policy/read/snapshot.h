/*
 * The files that a policy was made from, as they were read. A policy that is loaded from its snapshot takes
 * no notice of later edits. A snapshot is plain bytes, so that a supervisor can keep it unread.
 */
#pragma once

#include "lib/policy/policy.h"

/* Borrows from the snapshot, until a file is added. */
struct policy_file {
    enum layer layer;
    bool trusted;
    const char *path;
    const char *real_path;
    struct blob content;
};

/* From here on it is not empty, even with no file. */
void snapshot_begin(struct buffer *snapshot);
void snapshot_add(struct buffer *snapshot, const struct policy_file *file);
/* Start with a zero `position`. False after the last. */
bool snapshot_next(const struct buffer *snapshot, size_t *position, struct policy_file *file);
bool snapshot_find(const struct buffer *snapshot, enum layer layer, const char *path,
                   struct policy_file *file);
