/* Shows that the daemon is alive, and records each time that its sandboxes went without it. */
#pragma once

#include "daemon/supervisor.h"

/* SIGCONT must be blocked. It lasts as long as the supervisor's loop. */
int heartbeat_start(struct supervisor *supervisor, struct error *error);
/* For a daemon that ends in good order. Without this, the next one reports that it died. */
void heartbeat_stop(struct supervisor *supervisor);
