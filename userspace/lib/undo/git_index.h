/* Git rewrites its index whenever it looks at the work tree, so the index is known by what is staged in it.
 */
#pragma once

#include "lib/undo/history.h"

/* The folder of the repository that the name lies in or is, such as ".git", or zero. */
uint32_t git_folder_of(const struct history *history, uint32_t name);
bool is_git_object(const struct history *history, uint32_t name, uint32_t repository);
bool is_git_ref_or_index(const struct history *history, uint32_t name, uint32_t repository);
bool is_git_index(const struct history *history, uint32_t name);
/* A digest of the entries without their cached times, or zero if it is no index. */
uint64_t git_index_digest(const struct location *location);
uint64_t git_index_digest_of(struct blob index);
