/* A file that is vetted, yet written in place. The writes gather in memory, and reach it when it is closed.
 */
#pragma once

#include "fileserver/fuse/nodes.h"

/* Returns the descriptor to write to. Fails if the file takes no content at all, or none up to `end`. */
int draft_for_writing(pid_t thread, struct handle *handle, uint64_t end);
int draft_truncate(struct handle *handle, off_t size);
/* If it is refused, the file stays as it was. */
int draft_commit(pid_t thread, struct handle *handle);
