/* What the file server must know of each of the host's mounts. */
#pragma once

#include "fileserver/fuse/nodes.h"

/* One that is not in the mount table has device zero, of which the policy knows nothing. */
struct volume *volume_at(const char *point, enum volume_kind *kind);
void volume_free(struct volume *volume);
