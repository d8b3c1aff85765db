/* The acts that `verify` tries. The same code runs inside the sandbox and, as a control, outside it. */
#pragma once

#include "lib/base/base.h"

/* Returns zero or an errno. The verbs are read, write, run, connect, socket, serve, signal and variable. */
int attempt(const char *verb, const char *target);

/* Both return a listening descriptor, or a negative errno. The first takes a free port on 127.0.0.1. */
int listen_on_loopback(unsigned *port);
int listen_on_path(const char *path);
