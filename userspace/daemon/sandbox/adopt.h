/* Takes over the sandboxes of the daemon that ran before. Their walls have stood meanwhile. */
#pragma once

#include "daemon/supervisor.h"

/* A sandbox that cannot be adopted is killed. If it cannot even be killed, this fails, and its walls stay. */
int adopt_sandboxes(struct supervisor *supervisor, struct error *error);
