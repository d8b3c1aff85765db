/* Shows that the daemon is alive, and records each time that its sandboxes went without it. */
#pragma once

/* SIGCONT must be blocked. */
void heartbeat_start(void);
/* For a daemon that ends in good order. Without this, the next one reports that it died. */
void heartbeat_stop(void);
