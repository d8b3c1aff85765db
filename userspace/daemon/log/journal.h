/* Events as structured journal entries. sd_journal_send would wait for a busy journald, so this does not use
 * it. */
#pragma once

#include "daemon/log/feed.h"

/* A feed that takes the same lines as any other. `socket_path` must outlive it. */
int journal_open(sd_event *loop, const char *socket_path, struct feed **feed, struct error *error);
