/* The process that answers one sandbox's DNS queries. It runs as nobody, outside the sandbox. */
#pragma once

#include "lib/base/base.h"

/* Serves until the supervisor closes `channel`, and then ends the process. Returns only a failure. */
int resolver_run(int channel, struct error *error);
